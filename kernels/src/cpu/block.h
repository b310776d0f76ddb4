// The host scans a block of rows at a time, which stays in the first-level cache.
constexpr u32 kBlockRows = 256;

// scan_row for a block. Its part of the bitmap is first spread into bytes, since a loop that picked
// out each row's bit would not be vectorised. The bitmap is padded for the last block.
class BlockRows {
 public:
  DS_FN BlockRows(const Args& args, u64 first) : first_(first) {
    if constexpr (kDeletes) {
      const u64 position = args.first_row + first;
      const u32* words = args.deleted + position / 32;
      for (u32 word = 0; word < kBlockRows / 32; ++word) {
        const u64 bits = (u64(words[word + 1]) << 32 | words[word]) >> position % 32;
        for (u32 byte = 0; byte < 4; ++byte) {  // byte n of the product has bit n of its eight
          const u64 own = (bits >> 8 * byte & 0xff) * kOnes & 0x8040201008040201;
          const u64 flags = (own + 0x7f * kOnes) >> 7 & kOnes;
          __builtin_memcpy(deleted_ + 32 * word + 8 * byte, &flags, 8);
        }
      }
    }
  }

  DS_FN Row at(const Args& args, u64 i) const {
    if constexpr (!kDeletes) return evaluate(args, first_ + i);
    return unless_deleted(evaluate(args, first_ + i), deleted_[i]);
  }

 private:
  static constexpr u64 kOnes = 0x0101010101010101;

  u64 first_;
  alignas(64) u8 deleted_[kDeletes ? kBlockRows : 1];
};
