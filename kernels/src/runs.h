// ORDER BY without LIMIT: a record for each kept row, for radix.h to sort.
//
// Rows rank as their records compare word by word. The last word is the row's position. A GPU's
// threads append in any order, and one core does so in the rows' own.

struct Status {
  u64 fault;    // the number of the check that some row failed, or 0
  u64 records;  // the length of Frame::records
  u64 cut;      // set if a record holds only part of some text, and so may be out of place
};

struct Frame {
  Status* status;
  u64 end;  // of the rows
  u64* records;
};

DS_KERNEL(scan) {
  u32 fault = 0;
  bool cut = false;
  for (u64 i = thread_index(); i < frame.end; i += thread_count()) {
    const Row row = scan_row(args, i);
    fault = greater(fault, row.fault);
    if (!row.keep) continue;
    cut |= row.cut;
    u64* record = frame.records + fetch_add(&frame.status->records, 1) * kSortWords;
    unrolled<kSortWords>(DS_EACH(w) { record[DS_INDEX(w)] = row.record[DS_INDEX(w)]; });
  }
  if (fault != 0) fetch_max(&frame.status->fault, fault);
  if (cut) fetch_max(&frame.status->cut, 1);
}
