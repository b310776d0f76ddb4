// The host searches the entries' whole buffer a vector at a time, for three of the needle's bytes.
// Only where all three are in place does it find the entry, and compare the rest.

namespace by_entry {

#if defined(__AVX2__)
constexpr u32 kVectorBytes = 32;
#else
constexpr u32 kVectorBytes = 16;
#endif
typedef u8 Bytes __attribute__((vector_size(kVectorBytes), aligned(1), may_alias));
typedef u64 ByteWords __attribute__((vector_size(kVectorBytes)));

template <int AnyCase, class Test>
DS_FN void search(const Frame& frame, Text needle, Index<AnyCase>, Test test) {
  if (needle.size == 0) return compute(frame, test);
  u8* results = static_cast<u8*>(frame.results);
  __builtin_memset(results + frame.begin, 0, frame.end - frame.begin);

  u64 entry = frame.begin;
  u64 decided = 0;  // the end of the last entry that has been tested
  const auto examine = [&](u64 at) {
    if (at < decided) return;
    while (frame.offsets[entry + 1] <= at) ++entry;
    const u64 end = frame.offsets[entry + 1];
    if (!AnyCase && !starts_with({frame.bytes + at, end - at}, needle)) return;
    results[entry] = test(load_text(frame.offsets, frame.bytes, u32(entry)));
    decided = end;
  };

  const u64 middle = needle.size / 2, last = needle.size - 1, end = frame.offsets[frame.end];
  constexpr u8 kCase = AnyCase ? 0x20 : 0;
  const auto all = [&](u64 at) { return Bytes{} + u8(needle.bytes[at] | kCase); };
  const Bytes wanted[] = {all(0), all(middle), all(last)};
  const auto from = [&](u64 at) {
    return *reinterpret_cast<const Bytes*>(frame.bytes + at) | kCase;
  };
  u64 at = frame.offsets[frame.begin];
  for (; at + last + kVectorBytes <= end; at += kVectorBytes) {
    const ByteWords hits = ByteWords((from(at) == wanted[0]) & (from(at + middle) == wanted[1]) &
                                     (from(at + last) == wanted[2]));
    u64 any = 0;
    for (u32 word = 0; word < kVectorBytes / 8; ++word) any |= hits[word];
    if (__builtin_expect(any == 0, 1)) continue;
    for (u32 word = 0; word < kVectorBytes / 8; ++word) {
      for (u64 bits = hits[word] & 0x0101010101010101; bits != 0; bits &= bits - 1) {
        examine(at + 8 * word + __builtin_ctzll(bits) / 8);
      }
    }
  }
  for (; at + last < end; ++at) examine(at);
}

}  // namespace by_entry
