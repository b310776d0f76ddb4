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

// Fills the batch with those of the tuples get(0) to get(count - 1) that keep(tuple) holds for.
template <int Joins, class Get, class Keep>
DS_FN u64 pack(Batch& batch, u64 count, Get get, Keep keep) {
  u64 kept = 0;
#pragma GCC unroll 4
  for (u64 n = 0; n < count; ++n) {
    Tuple t = get(n);
    const bool stays = keep(t);
    batch.put<Joins>(kept, t);
    kept += stays;
  }
  return kept;
}

#define DS_INLINE __attribute__((always_inline))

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
    // Apart from the bits' loads, which no vector does faster, keys are computed in vectors.
    u32 keys[kBatchRows];
    for (u64 n = 0; n < count; ++n) {
      const auto key = probe(args, get(n), Index<J>());
      fault = greater(fault, key.fault);
      keys[n] = direct_key(index, key);
    }
    const u32* key = keys;
    count = pack<J>(batch, count, get, [&](const Tuple&) DS_INLINE { return has_key(index, *key++); });
  } else {
    count = pack<J>(batch, count, get, [&](const Tuple& t) DS_INLINE {
      const auto key = probe(args, t, Index<J>());
      const Bucket bucket = bucket_of<join_of(J).hashed>(index, key);
      fault = greater(fault, key.fault);
      if (join.hashed) {
        prefetch(index.keys + unless(!bucket.may_hold, *bucket.word >> 32) * (sizeof(key.key) / 8));
      }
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
    count = pack<J + 1>(batch, count, packed, [&](Tuple& t) DS_INLINE {
      t.at[J + 1] = find_entry<J>(args, t, fault);
      return t.at[J + 1] != 0 ? join.kind != JoinKind::kAnti : !kDrops;
    });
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
    count = pack<J>(batch, count, packed, [&](const Tuple& t) DS_INLINE {
      return passes(filter(args, t, Index<J>()), fault);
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
  for (u64 i = rows; i % 64 != 0; ++i) keeps[i] = 0;
  for (u64 i = 0; worst != 0 && i < rows; ++i) {
    if (!is_deleted(args, first + i)) passes(filter(args, {{first + i}}, Index<0>()), fault);
  }
  u64 count = 0;
  for (u64 at = 0; at < rows; at += 64) {
    u64 bits = low_bits(keeps + at);
    if constexpr (kScanDeletes) {  // the bitmap is padded
      const u64 position = args.first_row + first + at, shift = position % 64;
      const u64* words = args.deleted + position / 64;
      bits &= ~(words[0] >> shift | words[1] << 1 << (63 - shift));
    }
    u32* next = batch.at[0] + count;
    count += __builtin_popcountll(bits);
    do {  // several at a time whether or not they are there, so that the branch is predictable
      for (int step = 0; step < 8; ++step, bits &= bits - 1) {
        *next++ = u32(first + at + __builtin_ctzll(bits | kSignBit));
      }
    } while (bits != 0);
  }
  return count;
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
