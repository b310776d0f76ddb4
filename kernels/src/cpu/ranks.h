// Top-k on one core. A vectorised loop tries each row's leading word against the threshold's, and
// only the rows that pass have their whole keys compared.

DS_KERNEL(scan) {
  const u64 threshold = leading_threshold(frame);
  u8 passes[kBlockRows];
  u32 fault = 0;
  for (u64 first = frame.begin; first < frame.end; first += kBlockRows) {
    const u64 rows = lesser<u64>(kBlockRows, frame.end - first);
    if constexpr (kFilters && sort_of(0).form == SortForm::kText) {  // whose bytes may be far apart
      u16 selection[kBlockRows];
      const u32 kept = select_rows(args, first, rows, selection, fault);
      for (u32 n = 0; n < kept; ++n) {
        passes[n] = leading_word<0>(evaluate(args, first + selection[n])) <= threshold;
      }
      for (u32 n = 0; n < kept; ++n) {
        if (passes[n]) offer(args, frame, u32(first + selection[n]));
      }
      continue;
    }
    u8 any = 0;
    for (u64 i = 0; i < rows; ++i) {
      const Row row = evaluate(args, first + i);
      fault = greater(fault, row.fault);
      passes[i] = row.may_keep & (leading_word<0>(row) <= threshold);
      any |= passes[i];
    }
    for (u32 i = 0; any && i < rows; ++i) {
      if (passes[i] && (!(kDeletes || kCostlyTests) || scan_row(args, first + i).keep))
        offer(args, frame, u32(first + i));
    }
  }
  fetch_max(&frame.status->fault, live_fault(args, fault, frame.begin, frame.end));
}

DS_KERNEL(histogram) {
  for (u64 i = frame.begin; i < frame.end; ++i) {
    ++frame.status->bins[key_byte(args, frame, frame.rows[i])];
  }
}
