// Rank-Hilbert keys. It has no row program: kAxes, the number of columns, is all that varies.
//
// A value becomes a word that orders as it does, and the word a rank: the number of its column's
// bounds that it reaches. The key is the position of a row's ranks on the Hilbert curve, by
// Skilling's method (Programming the Hilbert curve, 2004).

enum Kind : u64 { kSigned, kUnsigned, kFloat, kWords };

struct Axis {
  const void* values;
  const u64* valid;  // a bit for each row from bit skip on, or null if no row is NULL
  u64 skip;
  u64 kind;
  u64 width;          // in bytes; a value of kWords is several words, the most significant first
  const u64* bounds;  // 2^bits - 1 of them, rising; any after the last are the greatest word
  u64 last;           // the number of real bounds, which is the greatest rank of a value
};

struct Args {
  Axis axes[kAxes];
  u64 bits;  // of a rank
};

struct Frame {
  u64 rows;
  u32* keys;
};

// A thread takes this many rows through each step together. On the host that fills the vectors and
// lets the searches' loads overlap; on a GPU the other threads do both.
constexpr u32 kLanes = kConcurrent ? 1 : 128;
constexpr u64 kSignBit = u64(1) << 63;

// NaN is the greatest value, and the zeros are equal.
DS_FN u64 word_of(f64 x) {
  const u64 bits = x == 0 ? 0 : bits_of(x);
  return x != x ? ~u64(0) : bits ^ (u64(i64(bits) >> 63) | kSignBit);
}
DS_FN u64 word_of(i64 x) { return u64(x) ^ kSignBit; }
DS_FN u64 word_of(u64 x) { return x; }

template <class Stored, class Wide>
DS_FN void load_words(const Axis& axis, u64 first, u32 lanes, u64* words) {
  const Stored* values = static_cast<const Stored*>(axis.values) + first;
  for (u32 i = 0; i < lanes; ++i) words[i] = word_of(Wide(load(values + i)));
}

DS_FN void load_words(const Axis& axis, u64 first, u32 lanes, u64* words) {
  const u64 kind = axis.kind, width = axis.width;
  if (kind == kFloat && width == 4) return load_words<f32, f64>(axis, first, lanes, words);
  if (kind == kFloat) return load_words<f64, f64>(axis, first, lanes, words);
  if (kind == kSigned && width == 1) return load_words<i8, i64>(axis, first, lanes, words);
  if (kind == kSigned && width == 2) return load_words<i16, i64>(axis, first, lanes, words);
  if (kind == kSigned && width == 4) return load_words<i32, i64>(axis, first, lanes, words);
  if (kind == kSigned) return load_words<i64, i64>(axis, first, lanes, words);
  if (width == 1) return load_words<u8, u64>(axis, first, lanes, words);
  if (width == 2) return load_words<u16, u64>(axis, first, lanes, words);
  if (width == 4) return load_words<u32, u64>(axis, first, lanes, words);
  load_words<u64, u64>(axis, first, lanes, words);
}

// A binary search without branches. reaches(lane, bound) compares a row with one of the bounds.
template <class Reaches>
DS_FN void search(u32 bits, u32 lanes, u32* ranks, Reaches reaches) {
  for (u32 i = 0; i < lanes; ++i) ranks[i] = 0;
  for (u32 step = 1u << (bits - 1); step > 0; step /= 2) {
    for (u32 i = 0; i < lanes; ++i) ranks[i] += step & -u32(reaches(i, ranks[i] + step - 1));
  }
}

DS_FN void rank(const Axis& axis, u32 bits, u64 first, u32 lanes, u32* ranks) {
  if (axis.width <= 8) {
    u64 words[kLanes];
    load_words(axis, first, lanes, words);
    search(bits, lanes, ranks, [&](u32 i, u32 at) { return words[i] >= load(axis.bounds + at); });
  } else {
    const u64 size = axis.width / 8;
    search(bits, lanes, ranks, [&](u32 i, u32 at) {
      const u64* value = static_cast<const u64*>(axis.values) + (first + i) * size;
      const u64* bound = axis.bounds + at * size;
      u64 word = 0;
      while (word + 1 < size && load(value + word) == load(bound + word)) ++word;
      return load(value + word) >= load(bound + word);
    });
  }
  for (u32 i = 0; i < lanes; ++i) ranks[i] = lesser(ranks[i], u32(axis.last));
  if (axis.valid == nullptr) return;
  for (u32 i = 0; i < lanes; ++i) {
    const u64 bit = axis.skip + first + i;
    ranks[i] = load(axis.valid + bit / 64) >> bit % 64 & 1 ? ranks[i] : (1u << bits) - 1;
  }
}

// Each bit of a rank, from the top, joins the key's Gray code and then turns the cell that it has
// chosen: a one reflects the first axis, and a zero exchanges its own axis with that.
DS_FN void walk(u32 bits, u32 lanes, u32 (&ranks)[kAxes][kLanes], u32* keys) {
  u32 gray[kLanes] = {};
  for (u32 level = bits; level-- > 0;) {
    const u32 below = (1u << level) - 1;
    for (u32 i = 0; i < lanes; ++i) {
      unrolled<kAxes>(DS_EACH(index) {
        u32& own = ranks[DS_INDEX(index)][i];
        const u32 bit = own >> level & 1, exchanged = (ranks[0][i] ^ own) & below & (bit - 1);
        gray[i] = gray[i] << 1 | bit;
        own ^= exchanged;
        ranks[0][i] ^= exchanged | (below & -bit);
      });
    }
  }
  for (u32 i = 0; i < lanes; ++i) {
    u32 key = gray[i];
    for (u32 distance = 1; distance < 32; distance *= 2) key ^= key >> distance;
    keys[i] = key;
  }
}

DS_KERNEL(hilbert_keys) {
  for (u64 first = thread_index() * kLanes; first < frame.rows; first += thread_count() * kLanes) {
    const u32 lanes = kConcurrent ? 1 : lesser<u64>(kLanes, frame.rows - first);
    u32 ranks[kAxes][kLanes];
#ifdef __CUDACC__
#pragma unroll
#endif
    for (int axis = 0; axis < kAxes; ++axis) {
      rank(args.axes[axis], args.bits, first, lanes, ranks[axis]);
    }
    walk(args.bits, lanes, ranks, frame.keys + first);
  }
}
