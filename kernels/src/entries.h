// Functions of text that are computed once for each entry, and not for each row. The entries are
// those of a dictionary, or the values of plain pages, and lie one after another in one buffer.

namespace by_entry {

struct Frame {
  u64 function;
  const u32* offsets;
  const u8* bytes;
  u64 begin, end;  // the entries to work on
  void* results;
};

template <class Function>
DS_FN void compute(const Frame& frame, Function function) {
  auto* __restrict results = static_cast<decltype(function(Text{}))*>(frame.results);
  for (u64 i = frame.begin + thread_index(); i < frame.end; i += thread_count()) {
    results[i] = function(load_text(frame.offsets, frame.bytes, u32(i)));
  }
}

// Computes whether each entry contains the needle and passes a further test. With AnyCase, that
// test decides alone, and holds only where the needle occurs in some case.
template <int AnyCase, class Test>
DS_FN void search(const Frame& frame, Text needle, Index<AnyCase>, Test test);

DS_KERNEL(tabulate) { entry_function(args, frame); }

}  // namespace by_entry
