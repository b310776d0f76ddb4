// Rank-Hilbert keys. It has no row program: kAxes, the number of columns, is all that varies.
//
// A value becomes a word that orders as it does, and the word a rank, by the number of its column's
// bounds that it reaches. The key is the position of a row's ranks on the Hilbert curve, by
// Skilling's method (Programming the Hilbert curve, 2004).

enum Kind : u64 { kSigned, kUnsigned, kFloat, kWords };

struct Axis {
  const void* values;
  const u64* valid;  // a bit for each row from bit skip on, or null if no row is NULL
  u64 skip;
  u64 kind;
  u64 width;          // in bytes; a value of kWords is several words, the most significant first
  const u64* bounds;  // rising; after the real ones come 2^steps of the greatest word
  u64 count;          // of the real ones
  const u16* ranks;   // by the number of bounds that a value reaches
  // The words from least on are cut into kGuides ranges of 2^shift. A range's guide counts the
  // bounds in earlier ones, and it has fewer than 2^steps itself: one, if values are evenly spread.
  const u16* guides;
  u64 least, shift, steps;
};

constexpr u64 kGuides = 4096;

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

// A binary search without branches, within the range of each row's leading word.
// reaches(lane, bound) compares a row with one of the bounds.
template <class Reaches>
DS_FN void search(const Axis& axis, u32 lanes, const u64* words, u16* ranks, Reaches reaches) {
  u32 reached[kLanes];
  for (u32 i = 0; i < lanes; ++i) {
    const u64 range = (greater(words[i], axis.least) - axis.least) >> axis.shift;
    reached[i] = load(axis.guides + lesser(range, kGuides - 1));
  }
  for (u32 step = 1u << axis.steps >> 1; step > 0; step /= 2) {
    for (u32 i = 0; i < lanes; ++i) reached[i] += step & -u32(reaches(i, reached[i] + step - 1));
  }
  for (u32 i = 0; i < lanes; ++i) ranks[i] = load(axis.ranks + lesser(reached[i], u32(axis.count)));
}

DS_FN void rank(const Axis& axis, u32 bits, u64 first, u32 lanes, u16* ranks) {
  u64 words[kLanes];
  if (axis.width <= 8) {
    load_words(axis, first, lanes, words);
    search(axis, lanes, words, ranks,
           [&](u32 i, u32 at) { return words[i] >= load(axis.bounds + at); });
  } else {
    const u64 size = axis.width / 8, *values = static_cast<const u64*>(axis.values) + first * size;
    for (u32 i = 0; i < lanes; ++i) words[i] = load(values + i * size);
    search(axis, lanes, words, ranks, [&](u32 i, u32 at) {
      const u64 *value = values + i * size, *bound = axis.bounds + at * size;
      u64 word = 0;
      while (word + 1 < size && load(value + word) == load(bound + word)) ++word;
      return load(value + word) >= load(bound + word);
    });
  }
  if (axis.valid == nullptr) return;
  for (u32 i = 0; i < lanes; ++i) {
    const u64 bit = axis.skip + first + i;
    ranks[i] |= ((1u << bits) - 1) & ((load(axis.valid + bit / 64) >> bit % 64 & 1) - 1);
  }
}

// Moves bit n of a rank to bit n * kAxes, by halves.
DS_FN u32 spread(u32 rank) {
  unrolled<4>(DS_EACH(index) {
    constexpr u32 kBlock = 8 >> DS_INDEX(index);
    if constexpr (kBlock * kAxes < 32) {
      u32 places = 0;
      unrolled<32>(DS_EACH(bit) {
        places |= u32(DS_INDEX(bit) % (kBlock * kAxes) < kBlock) << DS_INDEX(bit);
      });
      rank = (rank | rank << kBlock * (kAxes - 1)) & places;
    }
  });
  return rank;
}

// Each bit of a rank, from the top, turns the cell that it has chosen: a one reflects the first
// axis, and a zero exchanges its own axis with that. The ranks' bits, taken in turn, are then the
// key's Gray code.
DS_FN void walk(u32 bits, u32 lanes, u16 (&ranks)[kAxes][kLanes], u32* keys) {
  for (u16 bit = 1u << (bits - 1); bit > 1; bit /= 2) {
    const u16 below = bit - 1;
    for (u32 i = 0; i < lanes; ++i) {
      u16 first = ranks[0][i];
      first ^= first & bit ? below : 0;
      unrolled<kAxes, 1>(DS_EACH(axis) {
        u16& own = ranks[DS_INDEX(axis)][i];
        const u16 reflected = own & bit ? below : 0,
                  exchanged = (first ^ own) & (below ^ reflected);
        own ^= exchanged;
        first ^= exchanged | reflected;
      });
      ranks[0][i] = first;
    }
  }
  for (u32 i = 0; i < lanes; ++i) {
    u32 key = 0;
    unrolled<kAxes>(DS_EACH(axis) { key = key << 1 | spread(ranks[DS_INDEX(axis)][i]); });
    unrolled<5>(DS_EACH(step) { key ^= key >> (1 << DS_INDEX(step)); });
    keys[i] = key;
  }
}

DS_KERNEL(hilbert_keys) {
  for (u64 first = thread_index() * kLanes; first < frame.rows; first += thread_count() * kLanes) {
    const u32 lanes = kConcurrent ? 1 : lesser<u64>(kLanes, frame.rows - first);
    u16 ranks[kAxes][kLanes];
#ifdef __CUDACC__
#pragma unroll
#endif
    for (int axis = 0; axis < kAxes; ++axis) {
      rank(args.axes[axis], args.bits, first, lanes, ranks[axis]);
    }
    walk(args.bits, lanes, ranks, frame.keys + first);
  }
}
