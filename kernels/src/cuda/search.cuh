// A thread searches each entry.

namespace by_entry {

template <class Test>
DS_FN void search(const Frame& frame, Text needle, Test test) {
  compute(frame, [&](Text text) { return u8(contains(text, needle) && test(text)); });
}

}  // namespace by_entry
