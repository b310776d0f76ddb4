// Top-k on one core. A vectorised loop tries each row's leading word against the threshold's, and
// only the rows that pass have their whole keys compared.

DS_KERNEL(scan) {
  const u64 threshold = leading_threshold(frame);
  u8 passes[kBlockRows];
  u32 fault = 0;
  for (u64 first = frame.begin; first < frame.end; first += kBlockRows) {
    const u64 rows = lesser<u64>(kBlockRows, frame.end - first);
    u8 any = 0;
    for (u64 i = 0; i < rows; ++i) {
      const Row row = evaluate(args, first + i);
      fault = greater(fault, row.fault);
      passes[i] = row.keep & (leading_word<0>(row) <= threshold);
      any |= passes[i];
    }
    for (u32 i = 0; any && i < rows; ++i) {
      if (passes[i] && (!kDeletes || scan_row(args, first + i).keep))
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
