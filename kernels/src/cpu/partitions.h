// Very many groups on the host.
//
// Once a thread's table would outgrow the cache, its groups, and then its rows as groups of one,
// are sorted by some bits of their hashes into runs. At the end each partition is merged from all
// threads' runs in a table that does fit the cache, and partitions are merged in parallel.

// A run starts with the index of each partition's first record, and their total.
constexpr u64 kRunHeadWords = kPartitions / 2 + 1;

// Slots are chosen by the hash's top bits, so these must be others.
DS_FN u32 partition_of(const u64* record) { return hash_key(record) >> 26 & (kPartitions - 1); }

// Appends a record for each kept row, or for each run of them in one group. It is not for groups
// with picks.
DS_KERNEL(scan_records) {
  Block block;
  u64* record = frame.records + frame.status->exported * kRecordWords;
  u32 fault = 0, patience = 0;
  for (u64 first = frame.begin; first < frame.end; first += kBlockRows) {
    u32 rows = evaluate_block(args, frame, first, lesser<u64>(kBlockRows, frame.end - first), block,
                              fault);
    if (rows > 0 && block.kept == rows) rows = merge_runs(args, block, rows, patience);
    for (u64 i = 0; i < rows; ++i) {  // a row that is not kept is written over by the next
      unrolled<kKeyWords>(DS_EACH(k) { record[DS_INDEX(k)] = block.key[DS_INDEX(k)][i]; });
      unrolled<kStateWords>(
          DS_EACH(w) { record[kKeyWords + DS_INDEX(w)] = block.state[DS_INDEX(w)][i]; });
      record += (block.state[0][i] != 0) * kRecordWords;
    }
  }
  frame.status->exported = (record - frame.records) / kRecordWords;
  fetch_max(&frame.status->fault, fault);
}

// Sorts records into a run. Their numbers are sorted first, within the cache, so that the run is
// written from start to end. Frame::touched has room for two numbers for each record.
DS_KERNEL(sort_run) {
  u32 next[kPartitions] = {};
  u32 *partitions = frame.touched, *order = frame.touched + frame.end;
  for (u64 i = 0; i < frame.end; ++i) {
    partitions[i] = partition_of(frame.records + i * kRecordWords);
    ++next[partitions[i]];
  }
  u32* starts = reinterpret_cast<u32*>(frame.runs);
  starts[0] = 0;
  for (u32 p = 0; p < kPartitions; ++p) {
    starts[p + 1] = starts[p] + next[p];
    next[p] = starts[p];
  }
  for (u64 i = 0; i < frame.end; ++i) order[next[partitions[i]]++] = u32(i);
  u64* sorted = frame.runs + kRunHeadWords;
  for (u64 i = 0; i < frame.end; ++i, sorted += kRecordWords) {
    prefetch(frame.records + u64(order[lesser(i + kPrefetchRows, frame.end - 1)]) * kRecordWords);
    copy_words<kRecordWords>(sorted, frame.records + u64(order[i]) * kRecordWords);
  }
}

// Fetches the text of some records' picks, which is about to be compared and then decoded.
DS_FN void fetch_texts(const Frame& frame, const u64* record, const u64* end, u64 shift) {
  for (; record < end; record += kRecordWords) {
    for (int p = 0; p < kPicks; ++p) {
      if (pick_of(p).text) prefetch(frame.arena + shift + record[kHeldAt + p * kHeldWords + 1]);
    }
  }
}

// Merges one partition of some runs, whose addresses and arena shifts alternate in Frame::runs. The
// groups fill the table from its start, without gaps. Frame::touched is their hash table, whose
// slots hold 1 + a group's number. So it can be sparse, which makes probes predictable, and still
// stay in the cache.
DS_KERNEL(merge_partition) {
  const auto start = [&](u64 run, u32 offset) {
    const u64* head = reinterpret_cast<const u64*>(frame.runs[2 * lesser(run, frame.end - 1)]);
    const u64 start = reinterpret_cast<const u32*>(head)[frame.partition + offset];
    return head + kRunHeadWords + start * kRecordWords;
  };
  const u64 mask = (u64(1) << frame.slot_bits) - 1;
  u32 groups = 0;
  for (u64 run = 0; run < frame.end; ++run) {
    const u64 shift = frame.runs[2 * run + 1];
    if (kPicks > 0 && run + 1 < frame.end) {
      fetch_texts(frame, start(run + 1, 0), start(run + 1, 1), frame.runs[2 * run + 3]);
    }
    // A run's partition is too short for the processor to see it coming.
    const u64* ahead = start(run + 2, 0);
    prefetch(reinterpret_cast<const u32*>(frame.runs[2 * lesser(run + 4, frame.end - 1)]) +
             frame.partition);
    for (const u64 *record = start(run, 0), *end = start(run, 1); record < end;
         record += kRecordWords, ahead += kRecordWords) {
      prefetch(ahead);
      for (u64 at = home_of(frame, record);; at = (at + 1) & mask) {
        if (frame.touched[at] == 0) {
          u64* group = frame.table + u64(groups) * kSlotWords;
          copy_words<kRecordWords>(group, record);
          for (int p = 0; p < kPicks; ++p)
            group[kHeldAt + p * kHeldWords + 1] += pick_of(p).text ? shift : 0;
          frame.touched[at] = ++groups;
          break;
        }
        u64* group = frame.table + u64(frame.touched[at] - 1) * kSlotWords;
        if (same_key(group, record)) {
          merge_record(args, frame, group, record, shift);
          break;
        }
      }
    }
  }
  frame.status->groups = groups;
}
