// How values are loaded, compared and ordered, shared by both targets. NaN equals itself and is
// greater than every other number, the two zeros are equal, and text compares by its bytes.

struct Text {
  const u8* bytes;
  u64 size;
};

DS_FN i128 load_wide(const u64* words, u64 i) {
  return wide(load(words + 2 * i + 1), load(words + 2 * i));
}

DS_FN Text load_text(const u32* offsets, const u8* bytes, u32 entry) {
  const u32 start = load(offsets + entry);
  return {bytes + start, load(offsets + entry + 1) - start};
}

template <class T>
DS_FN bool equal(T a, T b) {
  return a == b;
}
template <class T>
DS_FN bool less(T a, T b) {
  return a < b;
}

template <>
DS_FN bool equal(f64 a, f64 b) {
  return (a == b) | ((a != a) & (b != b));
}
template <>
DS_FN bool less(f64 a, f64 b) {
  return (a == a) & !(a >= b);
}
template <>
DS_FN bool equal(f32 a, f32 b) {
  return equal<f64>(a, b);
}
template <>
DS_FN bool less(f32 a, f32 b) {
  return less<f64>(a, b);
}

// Eight bytes as a word that is ordered as they are. The host's compilers make one load of this.
DS_FN u64 ordered_bytes(const u8* b) {
  return u64(b[0]) << 56 | u64(b[1]) << 48 | u64(b[2]) << 40 | u64(b[3]) << 32 | u64(b[4]) << 24 |
         u64(b[5]) << 16 | u64(b[6]) << 8 | u64(b[7]);
}

// Returns how many leading bytes are the same.
DS_FN u32 common_prefix(Text a, Text b) {
  const u32 size = u32(lesser(a.size, b.size));
  u32 same = 0;
  for (; !kConcurrent && size - same >= 8; same += 8) {
    const u64 difference = ordered_bytes(a.bytes + same) ^ ordered_bytes(b.bytes + same);
    if (difference != 0) return same + leading_zeros(difference) / 8;
  }
  while (same < size && a.bytes[same] == b.bytes[same]) ++same;
  return same;
}

template <>
DS_FN bool equal(Text a, Text b) {
  return a.size == b.size && common_prefix(a, b) == a.size;
}
template <>
DS_FN bool less(Text a, Text b) {
  const u32 same = common_prefix(a, b);
  return same < b.size && (same == a.size || a.bytes[same] < b.bytes[same]);
}

// Searches count values, which item(i) gives in ascending order.
template <class T, class Item>
DS_FN bool in_sorted(T value, u32 count, Item item) {
  u32 first = 0;
  while (count > 1) {
    const u32 half = count / 2;
    if (!less<T>(value, item(first + half))) first += half;
    count -= half;
  }
  return equal<T>(value, item(first));
}

// Returns the word, or 0. A conditional expression would tempt the compiler into a branch.
DS_FN u64 unless(bool null, u64 word) { return word & (u64(null) - 1); }

constexpr u64 kSignBit = u64(1) << 63;

// Gives equal numbers equal bits.
DS_FN u64 canonical_bits(f64 x) { return x != x ? 0x7ff8000000000000 : x == 0 ? 0 : bits_of(x); }
DS_FN u32 canonical_bits(f32 x) { return x != x ? 0x7fc00000 : x == 0 ? 0 : bits_of(x); }

// Words that are ordered as the values are. That of a number keeps the sign of zero, so that the
// number can be had back; a sort key takes the canonical bits.
DS_FN u64 ordered_integer(i64 n) { return u64(n) ^ kSignBit; }
DS_FN u64 ordered_bits(u64 bits) { return bits ^ (u64(i64(bits) >> 63) | kSignBit); }
DS_FN u64 ordered_float(f64 x) { return ordered_bits(x != x ? canonical_bits(x) : bits_of(x)); }

// HashWord in index.go mirrors this.
DS_FN u64 hash_word(u64 hash, u64 word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
}

// How a field of a record gives the group a rank, by which the least comes first.
struct Rank {
  u64 word, shift, mask, floating, add, flip;
};

// Mirrors Layout.Standing.
DS_FN u64 rank_of(const Rank& rank, u64 word) {
  u64 bits = word >> rank.shift & rank.mask;
  if (rank.floating) bits = ordered_bits(canonical_bits(float_of(bits)));
  return (bits + rank.add) ^ rank.flip;
}

// A value of any type, for the skeletons that only keep or order it.
struct Cell {
  u64 low, high;
  bool null;
};

DS_FN Cell cell(i128 n, bool null) { return {u64(n), u64(n >> 64), null}; }
DS_FN Cell cell(f64 x, bool null) { return {bits_of(x), 0, null}; }
DS_FN Cell cell(Text text, bool null) { return {u64(text.bytes), text.size, null}; }
DS_FN i128 wide_of(Cell c) { return wide(c.high, c.low); }
DS_FN Text text_of(Cell c) { return {reinterpret_cast<const u8*>(c.low), c.high}; }
