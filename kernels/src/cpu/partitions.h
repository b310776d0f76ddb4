// Very many groups on the host.
//
// Once a thread's table would outgrow the cache, its groups, and then its rows as groups of one,
// are sorted by some bits of their hashes into runs. At the end each partition is merged from all
// threads' runs in a table that does fit the cache, and partitions are merged in parallel.

// A run starts with the index of each partition's first record, and their total.
constexpr u64 kRunHeadWords = kPartitions / 2 + 1;

// Slots are chosen by the hash's top bits, so these must be others.
DS_FN u32 partition_of(const u64* record) { return hash_key(record) >> 26 & (kPartitions - 1); }

// Appends a record for each kept row.
DS_KERNEL(scan_records) {
  Block block;
  u64* record = frame.records + frame.status->exported * kRecordWords;
  u32 fault = 0;
  for (u64 first = frame.begin; first < frame.end; first += kBlockRows) {
    const u32 rows = evaluate_block(args, frame, first, lesser<u64>(kBlockRows, frame.end - first),
                                    block, fault);
    frame.status->exported += block.kept;
    for (u64 i = 0; i < rows; ++i) {  // a row that is not kept is written over by the next
      unrolled<kKeyWords>(DS_EACH(k) { record[DS_INDEX(k)] = block.key[DS_INDEX(k)][i]; });
      unrolled<kStateWords>(
          DS_EACH(w) { record[kKeyWords + DS_INDEX(w)] = block.state[DS_INDEX(w)][i]; });
      record += (block.state[0][i] & 1) * kRecordWords;
    }
  }
  fetch_max(&frame.status->fault, fault);
}

// Sorts records into a run.
DS_KERNEL(sort_run) {
  u32 next[kPartitions] = {};
  for (u64 i = frame.begin; i < frame.end; ++i) {
    ++next[partition_of(frame.records + i * kRecordWords)];
  }
  u32* starts = reinterpret_cast<u32*>(frame.runs);
  starts[0] = 0;
  for (u32 p = 0; p < kPartitions; ++p) {
    starts[p + 1] = starts[p] + next[p];
    next[p] = starts[p];
  }
  u64* sorted = frame.runs + kRunHeadWords;
  for (u64 i = frame.begin; i < frame.end; ++i) {
    const u64* record = frame.records + i * kRecordWords;
    copy_words<kRecordWords>(sorted + u64(next[partition_of(record)]++) * kRecordWords, record);
  }
}

// Adds one partition of some runs to the table. Here frame.runs holds the address of each.
DS_KERNEL(absorb_partition) {
  const auto start = [&](u64 run, u32 offset) {
    const u64* head = reinterpret_cast<const u64*>(frame.runs[run]);
    const u64 start = reinterpret_cast<const u32*>(head)[frame.partition + offset];
    return head + kRunHeadWords + start * kRecordWords;
  };
  u64 admitted = 0;
  for (u64 run = frame.begin; run < frame.end; ++run) {
    if (run + 1 < frame.end) {  // a run's partition is too short for the processor to see it coming
      for (const u64* line = start(run + 1, 0); line < start(run + 1, 1); line += 8) {
        __builtin_prefetch(line);
      }
    }
    for (const u64 *record = start(run, 0), *end = start(run, 1); record < end;
         record += kRecordWords) {
      absorb_record(args, frame, record, admitted);
    }
  }
  frame.status->groups += admitted;
}
