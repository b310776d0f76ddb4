// Counts of distinct values.
//
// The scan groups rows by the query's keys and the value together. `count_distinct` then adds those
// groups' records to a second table of the same layout, under their keys without the value. Each
// adds one to a field of the state that rows leave at zero.

// A record, as it goes into the second table.
struct Counted {
  u64 words[kRecordWords];
};

DS_FN Counted counted(const Args& args, const u64* record) {
  Counted result;
  copy_words<kRecordWords>(result.words, record);
  count_value(args, result.words, result.words + kKeyWords);
  return result;
}

// Visits each of the groups that a record stands for. See keepPresence.
template <class Visit>
DS_FN void for_counted(const Args& args, const u64* record, Visit visit) {
  if constexpr (kPresence) {
    for (u64 present = record[2]; present != 0;) {
      const int bit = 63 - leading_zeros(present);
      const u64 group[kRecordWords] = {record[0] << 6 | bit, 1};
      visit(counted(args, group));
      present ^= u64(1) << bit;
    }
  } else {
    visit(counted(args, record));
  }
}
