// A thread takes a row through all the joins, and loads nothing more for one that has dropped out.

namespace matching {

template <int J>
DS_FN void go_on(const Args& args, const Frame& frame, const Tuple& t, u32& fault) {
  if (!passes(filter(args, t, Index<J>()), fault)) return;
  if constexpr (J < kJoins) {
    join_tuple<J>(args, t, find_entry<J>(args, t, fault), fault,
                  [&](const Tuple& joined) { go_on<J + 1>(args, frame, joined, fault); });
  } else {
    const u64 place = fetch_add(&frame.status->tuples, 1);  // which a warp does as one
    if (place >= args.list_room) return;
    unrolled<1 + kJoins>(DS_EACH(part) {
      constexpr int kWord = list_word_of(DS_INDEX(part));
      if constexpr (kWord >= 0) frame.list[kWord * args.list_room + place] = t.at[DS_INDEX(part)];
    });
  }
}

DS_KERNEL(match) {
  u32 fault = 0;
  for (u64 i = frame.begin + thread_index(); i < frame.end; i += thread_count()) {
    if (!is_deleted(args, i)) go_on<0>(args, frame, {{i}}, fault);
  }
  if (fault != 0) fetch_max(&frame.status->fault, fault);
}

}  // namespace matching
