// Rows that are put out as they are: a record for each, which is packed as a group's key would be.
// The filter has been applied by `match`.

struct Status {
  u64 fault;    // the number of the check that some row failed, or 0
  u64 records;  // the length of Frame::records
};

struct Frame {
  Status* status;
  u64 begin, end;  // the rows to work on
  u64* records;
  Rank rank;  // under a LIMIT, rows that rank beyond the threshold are left out
  u64 threshold;
};

DS_KERNEL(scan) {
  u64* __restrict records = frame.records;
  u32 fault = 0;
  for (u64 i = frame.begin + thread_index(); i < frame.end; i += thread_count()) {
    const Row row = evaluate(args, i);
    fault = greater(fault, row.fault);
    u64 place = i - frame.begin;
    if constexpr (kRanked) {
      u64 word = 0;
      unrolled<kKeyWords>(
          DS_EACH(k) { word |= unless(frame.rank.word != DS_INDEX(k), row.key[DS_INDEX(k)]); });
      if (rank_of(frame.rank, word) > frame.threshold) continue;
      place = fetch_add(&frame.status->records, 1);
    }
    unrolled<kKeyWords>(
        DS_EACH(k) { records[place * kKeyWords + DS_INDEX(k)] = row.key[DS_INDEX(k)]; });
  }
  if (!kRanked && thread_index() == 0) frame.status->records = frame.end - frame.begin;
  if (fault != 0) fetch_max(&frame.status->fault, fault);
}
