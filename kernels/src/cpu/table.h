// One thread's table of groups.

// Lists a slot for materialise, once.
DS_FN void touch(const Frame& frame, u64* slot) {
  if constexpr (kPicks > 0) {
    if (slot[kDirtyAt] != 0) return;
    slot[kDirtyAt] = 1;
    frame.touched[frame.status->touched++] = u32((slot - frame.table) / kSlotWords);
  }
}

// Where the search for a key starts.
DS_FN u64 home_of(const Frame& frame, const u64* key) {
  if constexpr (kDirect) return kKeyWords > 0 ? key[0] : 0;
  return hash_key(key) >> (64 - frame.slot_bits);
}

// The same for a record that is absorbed.
DS_FN u64 home_of_record(const Frame& frame, const u64* record) {
  return !kDirect && frame.indexed ? record[0] : home_of(frame, record);
}

// Returns the key's slot, which is empty if the key is new. Such a key is stored and counted.
DS_FN u64* find_slot(const Frame& frame, const u64* key, u64 home, u64& admitted) {
  if constexpr (kDirect) return frame.table + home * kSlotWords;
  for (const u64 mask = (u64(1) << frame.slot_bits) - 1;; home = (home + 1) & mask) {
    u64* slot = frame.table + home * kSlotWords;
    if (slot[kStateAt] == 0) {
      copy_words<kKeyWords>(slot, key);
      ++admitted;
      return slot;
    }
    if (same_key(slot, key)) return slot;
  }
}

// Whether the table is small enough to stay in the cache.
DS_FN bool is_cached(const Frame& frame) {
  return (sizeof(u64) * kSlotWords << frame.slot_bits) <= 256 << 10;
}

// How many rows ahead a slot is fetched: enough to cover a miss in the last cache.
constexpr u32 kPrefetchRows = 24;

DS_FN void prefetch_slot(const Frame& frame, u64 index) {
  const u64* slot = frame.table + index * kSlotWords;
  prefetch(slot);
  if (8 % kSlotWords != 0) prefetch(slot + kDirtyAt - 1);  // it may end in the next line
}

// Takes those of a record's picks that beat a slot's. Its text lies shift bytes further on.
DS_FN void merge_picks(const Frame& frame, u64* slot, const u64* record, u64 shift) {
  u64 offered[DS_LENGTH(kPicks * kHeldWords)];
  copy_words<kPicks * kHeldWords>(offered, record + kKeyWords + kHeldAt - kStateAt);
  for (int p = 0; p < kPicks; ++p) offered[p * kHeldWords + 1] += pick_of(p).text ? shift : 0;
  unrolled<kPicks>(DS_EACH(p) {
    constexpr int P = DS_INDEX(p), kDecider = P + pick_of(P).follows;
    constexpr Pick decider = pick_of(kDecider);
    const u64* theirs = offered + kDecider * kHeldWords;
    if (theirs[0] != 0 && displaces(frame, decider, slot + kHeldAt + kDecider * kHeldWords,
                                    theirs[0], [&] { return held_cell(frame, decider, theirs); })) {
      copy_words<kHeldWords>(slot + kHeldAt + P * kHeldWords, offered + P * kHeldWords);
    }
  });
}

DS_FN void merge_record(const Args& args, const Frame& frame, u64* slot, const u64* record,
                        u64 shift) {
  u64 other[kStateWords];
  copy_words<kStateWords>(other, record + kKeyWords);
  merge_state(args, slot + kStateAt, other);
  centre(slot + kStateAt);
  merge_picks(frame, slot, record, shift);
}

DS_FN void absorb_record(const Args& args, const Frame& frame, const u64* record, u64& admitted) {
  u64* slot = find_slot(frame, record, home_of_record(frame, record), admitted);
  merge_record(args, frame, slot, record, frame.arena_shift);
}

// Adds records to the table.
DS_KERNEL(absorb) {
  u64 admitted = 0;
  for (u64 i = frame.begin; i < frame.end; ++i) {
    const u64* record = frame.records + i * kRecordWords;
    if (i + kPrefetchRows < frame.end) {
      prefetch_slot(frame, home_of_record(frame, record + kPrefetchRows * kRecordWords));
    }
    absorb_record(args, frame, record, admitted);
  }
  frame.status->groups += admitted;
}
