// The leading bytes of text, as two words that are ordered as the text is. The last byte holds the
// length, so they tell any two texts apart unless both are longer than this.
constexpr u32 kSortedBytes = 15;

DS_FN u64 text_word(Text text, u32 word) {
  const u32 size = u32(lesser<u64>(text.size, kSortedBytes));
  u64 bits = word == 1 ? lesser<u64>(text.size, kSortedBytes + 1) : 0;
  for (u32 i = 8 * word; i < lesser(size, 8 * word + 8); ++i) {
    bits |= u64(text.bytes[i]) << (56 - 8 * (i % 8));
  }
  return bits;
}
