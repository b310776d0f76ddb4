// A slot of a hashed table is claimed with a record's number, as a scan claims one with a row's.
// Its key is stored at once, but is not read until the table is exported. So the table takes all
// its records in one launch.
DS_FN u64* slot_for(const Args& args, const Frame& frame, const u64* key, u32 record) {
  if constexpr (kDirect) return frame.table + key[0] * kSlotWords;
  const u64 hash = hash_key(key), tag = tag_of(hash, record);
  for (u64 index = hash >> (64 - frame.slot_bits);; ++index) {
    u64* slot = frame.table + (index & ((u64(1) << frame.slot_bits) - 1)) * kSlotWords;
    bool claimed;
    const u64 held = claim(slot, tag, claimed);
    if (claimed) {
      copy_words<kKeyWords>(slot + kKeyAt, key);
      fetch_add(&frame.status->groups, 1);
      return slot;
    }
    const u64* first = frame.records + u64(u32(held) - 1) * kRecordWords;
    if ((held ^ tag) <= kMaterialised && same_key(counted(args, first).words, key)) return slot;
  }
}

// A thread adds up its records for as long as they are of one group, which spares a total's slot.
DS_KERNEL(count_distinct) {
  Counted sum = {};
  u32 first = 0;
  const auto flush = [&] {
    if (sum.words[kKeyWords] == 0) return;
    fold_state(args, slot_for(args, frame, sum.words, first) + kStateAt, 1, sum.words + kKeyWords);
  };
  for (u64 i = frame.begin + thread_index(); i < frame.end; i += thread_count()) {
    for_counted(args, frame.records + i * kRecordWords, [&](Counted group) {
      if (sum.words[kKeyWords] != 0 && same_key(sum.words, group.words)) {
        return merge_state(args, sum.words + kKeyWords, group.words + kKeyWords);
      }
      flush();
      sum = group;
      first = u32(i);
    });
  }
  flush();
}
