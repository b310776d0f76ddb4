// A thread searches each entry.

namespace by_entry {

template <int AnyCase, class Test>
DS_FN void search(const Frame& frame, Text needle, Index<AnyCase>, Test test) {
  compute(frame, [&](Text text) { return u8((AnyCase || contains(text, needle)) && test(text)); });
}

}  // namespace by_entry
