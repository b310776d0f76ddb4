// The index of a join's build side, which the host makes and kernels only read.
//
// A key is packed into words, and each distinct one is an entry. Entries count from 1. Each word of
// the directory has 32 bits that rule keys out, and above them the number of entries before its
// own. So a row without a partner touches one line of memory.
//
// - A direct directory has a word for every 32 keys, and a bit for each. An entry is the rank of
//   its bit.
// - A hashed one has a word for each bucket, in which each key has set a few bits. The keys lie in
//   the order of their entries.
//
// The build side's rows are in the order of their entries too, after a row 0 that stands for none.
// Where keys repeat, entry e has the rows from starts[e] to starts[e + 1], and entry 0 has none.

struct Directory {
  const u64* words;
  const u64* keys;
  const u32* starts;
  u64 shift;   // from a hash to its bucket
  u32 no_key;  // whose bit in a direct directory is clear
};

enum class JoinKind { kInner, kLeft, kSemi, kAnti, kMark };

struct Join {
  JoinKind kind;
  bool hashed, repeats, conditional;
};

// A row of the chunk, and then its partner in each join.
template <int Joins>
struct TupleOf {
  u64 at[1 + Joins];
};

struct Outcome {
  bool passes;
  u32 fault;
};

template <int Words>
struct Probe {
  u64 key[Words];
  bool absent;  // it is NULL or out of the build side's range, and the key means nothing
  u32 fault;
};

// HashTag in index.go mirrors this.
DS_FN u32 hash_tag(u64 hash) {
  return 1u << (hash >> 8 & 31) | 1u << (hash >> 13 & 31) | 1u << (hash >> 18 & 31);
}

template <int Words>
DS_FN u32 direct_key(const Directory& directory, const Probe<Words>& probe) {
  return probe.absent ? directory.no_key : u32(probe.key[0]);
}

DS_FN bool has_key(const Directory& directory, u32 key) {
  return u32(load(directory.words + key / 32)) >> key % 32 & 1;
}

// What the directory says of a key.
struct Bucket {
  const u64* word;
  bool may_hold;
};

template <bool Hashed, int Words>
DS_FN Bucket bucket_of(const Directory& directory, const Probe<Words>& probe) {
  if constexpr (Hashed) {
    u64 hash = 0;
    unrolled<Words>(DS_EACH(w) { hash = hash_word(hash, probe.key[DS_INDEX(w)]); });
    const u64* word = directory.words + (hash >> directory.shift);
    return {word, bool(!probe.absent & ((hash_tag(hash) & ~u32(load(word))) == 0))};
  } else {
    const u32 key = direct_key(directory, probe);
    return {directory.words + key / 32, has_key(directory, key)};
  }
}

// Returns the key's entry, or 0.
template <bool Hashed, int Words>
DS_FN u32 entry_of(const Directory& directory, const Probe<Words>& probe) {
  Bucket bucket = bucket_of<Hashed>(directory, probe);
  const u64 word = load(bucket.word);
  if constexpr (Hashed) {
    if (!bucket.may_hold) return 0;
    for (u64 before = word >> 32, end = load(bucket.word + 1) >> 32; before < end; ++before) {
      bool same = true;
      unrolled<Words>(DS_EACH(w) {
        same &= load(directory.keys + before * Words + DS_INDEX(w)) == probe.key[DS_INDEX(w)];
      });
      if (same) return u32(before + 1);
    }
    return 0;
  } else {
    const u32 rank = count_bits(u32(word) << (31 - probe.key[0] % 32));
    return u32(unless(!bucket.may_hold, (word >> 32) + rank));
  }
}
