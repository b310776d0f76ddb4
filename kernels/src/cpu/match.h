// The host takes a batch of tuples through one step at a time, and packs the survivors together
// for the next. Those loops have no branch on a row, so their cache misses overlap.

namespace matching {

constexpr u32 kBatchRows = 1024;

// Tuples that have been through some joins. Only the parts that go into the list are kept.
struct Batch {
  u32 at[1 + kJoins][kBatchRows + 16];

  template <int Joins>
  DS_FN Tuple get(u64 n) const {
    Tuple t = {};
    unrolled<1 + Joins>(DS_EACH(p) {
      if constexpr (list_word_of(DS_INDEX(p)) >= 0) t.at[DS_INDEX(p)] = at[DS_INDEX(p)][n];
    });
    return t;
  }

  template <int Joins>
  DS_FN void put(u64 n, const Tuple& t) {
    unrolled<1 + Joins>(DS_EACH(p) {
      if constexpr (list_word_of(DS_INDEX(p)) >= 0) at[DS_INDEX(p)][n] = u32(t.at[DS_INDEX(p)]);
    });
  }
};

#define DS_INLINE __attribute__((always_inline))

// Lists first + n for each n below count that is kept, and returns their number. kept(n, size)
// gives the bits of up to 64. It may write a few more than it lists.
template <class Kept>
DS_FN u64 list_kept(u32* list, u64 first, u64 count, Kept kept) {
  u64 listed = 0;
  for (u64 at = 0; at < count; at += 64) {
    u64 bits = kept(at, lesser<u64>(64, count - at));
    u32* next = list + listed;
    listed += __builtin_popcountll(bits);
    do {  // several at a time whether or not they are there, so that the branch is predictable
      for (int step = 0; step < 4; ++step, bits &= bits - 1) {
        *next++ = u32(first + at + __builtin_ctzll(bits | kSignBit));
      }
    } while (bits != 0);
  }
  return listed;
}

// Fills the batch with those of the tuples get(0) to get(count - 1) that are kept.
template <int Joins, class Get, class Kept>
DS_FN u64 pack_kept(Batch& batch, u64 count, Get get, Kept kept) {
  u32 places[kBatchRows + 16];
  count = list_kept(places, 0, count, kept);
  for (u64 n = 0; n < count; ++n) batch.put<Joins>(n, get(places[n]));
  return count;
}

// The same, for a test of each n.
template <int Joins, class Get, class Keep>
DS_FN u64 pack(Batch& batch, u64 count, Get get, Keep keep) {
  u64 kept = 0;
#pragma GCC unroll 4
  for (u64 n = 0; n < count; ++n) {
    const bool stays = keep(n);
    batch.put<Joins>(kept, get(n));
    kept += stays;
  }
  return kept;
}

template <int J>
u32 after_join(const Args& args, const Frame& frame, Batch& batch, u64 count);

// Takes some tuples through join J and all that follows. It returns their fault.
template <int J, class Get>
DS_FN u32 through_join(const Args& args, const Frame& frame, Batch& batch, u64 count, Get get) {
  constexpr Join join = join_of(J);
  constexpr bool kDrops = join.kind == JoinKind::kInner || join.kind == JoinKind::kSemi;
  constexpr bool kPairs = join.kind == JoinKind::kInner || join.kind == JoinKind::kLeft;
  constexpr bool kLoops = join.conditional || (join.repeats && kPairs);
  const auto packed = [&](u64 n) DS_INLINE { return batch.get<J>(n); };
  const Directory index = directory(args, Index<J>());
  u32 fault = 0;
  if constexpr (!join.hashed && kDrops) {
    count = pack_kept<J>(batch, count, get, [&](u64 at, u64 size) DS_INLINE {
      u32 keys[64];  // which GCC 12 computes in vectors only if the struct is not const
      for (u64 n = 0; n < size; ++n) {
        auto key = probe(args, get(at + n), Index<J>());
        fault = greater(fault, key.fault);
        keys[n] = direct_key(index, key);
      }
      u64 bits = 0;
#pragma GCC unroll 8
      for (u64 n = size; n-- > 0;) bits = 2 * bits + has_key(index, keys[n]);
      return bits;
    });
  } else if constexpr (!join.hashed) {
    for (u64 n = 0; n < count; ++n) batch.put<J>(n, get(n));
  } else {
    count = pack<J>(batch, count, get, [&](u64 n) DS_INLINE {
      auto key = probe(args, get(n), Index<J>());
      Bucket bucket = bucket_of<join_of(J).hashed>(index, key);
      fault = greater(fault, key.fault);
      prefetch(index.keys + unless(!bucket.may_hold, *bucket.word >> 32) * (sizeof(key.key) / 8));
      return bucket.may_hold || !kDrops;
    });
  }
  if constexpr (kLoops) {
    Batch joined;
    u64 made = 0;
    for (u64 n = 0; n < count; ++n) {
      const Tuple t = packed(n);
      join_tuple<J>(args, t, find_entry<J>(args, t, fault), fault, [&](const Tuple& t) DS_INLINE {
        joined.put<J + 1>(made, t);
        if (++made < kBatchRows) return;
        fault = greater(fault, after_join<J + 1>(args, frame, joined, made));
        made = 0;
      });
    }
    return greater(fault, after_join<J + 1>(args, frame, joined, made));
  } else if constexpr (join.hashed || !kDrops || list_word_of(J + 1) >= 0) {
    u32* entries = batch.at[J + 1];
    for (u64 n = 0; n < count; ++n) entries[n] = find_entry<J>(args, packed(n), fault);
    if constexpr (join.kind == JoinKind::kAnti || (join.hashed && kDrops)) {
      count = pack<J + 1>(
          batch, count, [&](u64 n) DS_INLINE { return batch.get<J + 1>(n); },
          [&](u64 n) DS_INLINE { return (entries[n] != 0) == kDrops; });
    }
  }
  return greater(fault, after_join<J + 1>(args, frame, batch, count));
}

DS_FN void append(const Args& args, const Frame& frame, const Batch& batch, u64 count) {
  const u64 place = fetch_add(&frame.status->tuples, count);
  if (place + count > args.list_room) return;
  unrolled<1 + kJoins>(DS_EACH(p) {
    constexpr int kWord = list_word_of(DS_INDEX(p));
    if constexpr (kWord >= 0) {
      __builtin_memcpy(frame.list + kWord * args.list_room + place, batch.at[DS_INDEX(p)],
                       4 * count);
    }
  });
}

// Takes on a batch that has been through J joins.
template <int J>
__attribute__((noinline)) u32 after_join(const Args& shared_args, const Frame& frame, Batch& batch,
                                         u64 count) {
  if (count == 0) return 0;
  const Args args = shared_args;
  const auto packed = [&](u64 n) DS_INLINE { return batch.get<J>(n); };
  u32 fault = 0;
  if constexpr (J > 0 && is_filtered(J)) {
    count = pack<J>(batch, count, packed, [&](u64 n) DS_INLINE {
      return passes(filter(args, packed(n), Index<J>()), fault);
    });
  }
  if constexpr (J < kJoins) {
    return greater(fault, through_join<J>(args, frame, batch, count, packed));
  } else {
    append(args, frame, batch, count);
    return fault;
  }
}

// Puts the rows that pass the filter on the scan's own columns into the batch, and returns their
// number. That loop is vectorised.
DS_FN u64 select(const Args& args, u64 first, u64 rows, Batch& __restrict batch, u32& fault) {
  alignas(64) u8 keeps[kBatchRows];
  u32 worst = 0;
  for (u64 i = 0; i < rows; ++i) keeps[i] = passes(filter(args, {{first + i}}, Index<0>()), worst);
  for (u64 i = 0; worst != 0 && i < rows; ++i) {
    if (!is_deleted(args, first + i)) passes(filter(args, {{first + i}}, Index<0>()), fault);
  }
  for (u64 i = rows; i % 64 != 0; ++i) keeps[i] = 0;
  return list_kept(batch.at[0], first, rows, [&](u64 at, u64) DS_INLINE {
    if constexpr (!kScanDeletes) return low_bits(keeps + at);
    const u64 position = args.first_row + first + at, shift = position % 64;
    const u64* words = args.deleted + position / 64;  // the bitmap is padded
    return low_bits(keeps + at) & ~(words[0] >> shift | words[1] << 1 << (63 - shift));
  });
}

// It stops once the list is full.
DS_KERNEL(match) {
  Batch batch;
  u32 fault = 0;
  for (u64 first = frame.begin; first < frame.end && frame.status->tuples <= args.list_room;
       first += kBatchRows) {
    const u64 rows = lesser<u64>(kBatchRows, frame.end - first);
    const auto start = [&](auto zero) DS_INLINE {
      constexpr int J = DS_INDEX(zero);
      if constexpr (is_filtered(J) || kScanDeletes || kJoins == 0) {
        return after_join<J>(args, frame, batch, select(args, first, rows, batch, fault));
      } else {
        return through_join<J>(args, frame, batch, rows,
                               [&](u64 n) DS_INLINE { return Tuple{{first + n}}; });
      }
    };
    const u32 later = start(Index<0>());
    fault = greater(fault, later);
  }
  fetch_max(&frame.status->fault, fault);
}

}  // namespace matching
