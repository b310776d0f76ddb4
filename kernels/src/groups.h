// The table of groups, and the kernels that both targets run on it alike.
//
// A group is a record of 64-bit words: its packed key, its state, and the values that its picks
// hold. The low bits of the state count rows, so a cleared record is an empty slot. A direct table
// is indexed by the key and does not store it; totals are a direct table of one slot. A hashed
// table is probed linearly, and the host keeps it large enough for every row of a launch to be new.
//
// A pick is too wide for an atomic, so a scan only agrees on its best row in this launch, the
// candidate. `materialise` then has one thread for each group compare that with the value held.

struct Status {
  u64 fault;       // the number of the check that some row failed, or 0
  u64 groups;      // in a hashed table
  u64 arena_used;  // beyond the arena's size if materialise ran out of room
  u64 touched;     // the length of Frame::touched
  u64 exported;    // the length of Frame::records
  u64 kept;        // the rows, or runs of them, that have gone into the host's hashed table
};

struct Frame {
  Status* status;
  u64 begin, end;  // the rows, slots or records to work on
  u64* table;
  u64 slot_bits;
  u64 indexed;   // the host's hashed table takes only records, and has a slot for every key
  u64 groups;    // about how many there are so far
  u32* touched;  // slots that await materialise
  u8* arena;     // the bytes of held text
  u64 arena_size;
  u64 arena_shift;  // to add to the offsets in records that another table has made
  u64* records;     // dense records, each with its key and without a tag
  u64* runs;        // these two are for partitions.h
  u64 partition;
  Rank ranks[2];  // groups whose pair of these is beyond the threshold are not exported
  u64 threshold[2];
};

// For each pick: 2 × (the row's position + 1) + 1 if not NULL, then the cell's two words. Text has
// an offset in the arena in place of its address.
constexpr int kHeldWords = 3;

// Only a concurrent hashed table has tags. A tag's upper half is that of the key's hash. Its lower
// is 1 + the row that claimed the slot, until materialise has stored the key.
constexpr int kKeyAt = kConcurrent && !kDirect ? 1 : 0;
constexpr int kStateAt = kKeyAt + (kDirect ? 0 : kKeyWords);
constexpr int kDirtyAt = kStateAt + kStateWords;  // set while the slot is in Frame::touched
constexpr int kHeldAt = kDirtyAt + 1;
constexpr int kSlotWords = kPicks > 0 ? kHeldAt + kPicks* kHeldWords : kDirtyAt;
constexpr int kBodyWords = kSlotWords - kStateAt;
constexpr int kRecordWords = kKeyWords + kBodyWords;
constexpr u64 kMaterialised = 0xffffffff;

DS_FN u64 hash_key(const u64* key) {
  u64 hash = 0;
  unrolled<kKeyWords>(DS_EACH(k) { hash = hash_word(hash, key[DS_INDEX(k)]); });
  return hash;
}

DS_FN bool same_key(const u64* a, const u64* b) {
  bool same = true;
  unrolled<kKeyWords>(DS_EACH(k) { same &= a[DS_INDEX(k)] == b[DS_INDEX(k)]; });
  return same;
}

template <int Words>
DS_FN void copy_words(u64* to, const u64* from) {
  for (int w = 0; w < Words; ++w) to[w] = from[w];
}

// A candidate is never 0. Among rows that are otherwise alike the earliest is the greatest, or for
// a last the latest, so a first and a last fold by maximum.
DS_FN u32 candidate_row(Pick pick, u64 candidate) {
  return pick.choice == Choice::kLast ? u32(candidate - 1) : ~u32(candidate);
}

DS_FN bool beats(Pick pick, Cell a, Cell b) {
  const Cell low = pick.choice == Choice::kLeast ? a : b;
  const Cell high = pick.choice == Choice::kLeast ? b : a;
  return pick.text ? less(text_of(low), text_of(high)) : wide_of(low) < wide_of(high);
}

// Chooses between two candidates of a least or a greatest. The earlier wins a tie.
DS_PICK u64 better_candidate(const Args& args, int p, Pick pick, u64 a, u64 b) {
  const u64 early = greater(a, b), late = lesser(a, b);
  if (late == 0) return early;
  const Cell held = pick_cell(args, p, candidate_row(pick, early));
  return beats(pick, pick_cell(args, p, candidate_row(pick, late)), held) ? late : early;
}

DS_FN constexpr int pick_at(int word) {
  int p = 0;
  while (pick_of(p).word != word || pick_of(p).follows) ++p;
  return p;
}

// Combines two values of word W of the state.
template <int W>
DS_FN u64 fold(const Args& args, u64 a, u64 b) {
  if constexpr (fold_of(W) == Fold::kAdd) {
    return a + b;
  } else if constexpr (fold_of(W) == Fold::kAddFloat || fold_of(W) == Fold::kAddCompensated) {
    return bits_of(float_of(a) + float_of(b));
  } else if constexpr (fold_of(W) == Fold::kMax) {
    return greater(a, b);
  } else if constexpr (fold_of(W) == Fold::kOr) {
    return a | b;
  } else if constexpr (fold_of(W) == Fold::kPivot) {
    return a != 0 ? a : b;
  } else {
    constexpr int P = pick_at(W);
    constexpr Pick pick = pick_of(P);
    return better_candidate(args, P, pick, a, b);
  }
}

// Adds a state, which this changes, to one that the thread has to itself.
DS_FN void merge_state(const Args& args, u64* into, u64* state) {
  align(state, into);
  unrolled<kStateWords>(DS_EACH(w) {
    constexpr int W = DS_INDEX(w);
    if constexpr (fold_of(W) == Fold::kAddCompensated) {
      add_float(state[W + 1], rounding_error(float_of(into[W]), float_of(state[W])));
    }
    into[W] = fold<W>(args, into[W], state[W]);
  });
}

DS_FN Cell held_cell(const Frame& frame, Pick pick, const u64* held) {
  return {held[1] + (pick.text ? u64(frame.arena) : 0), held[2], false};
}

// Whether the value() of a row of some rank is to take the place of what a pick holds.
template <class Value>
DS_FN bool displaces(const Frame& frame, Pick pick, const u64* held, u64 rank, Value value) {
  if (held[0] == 0) return true;
  if (pick.choice == Choice::kFirst) return rank < held[0];
  if (pick.choice == Choice::kLast) return rank > held[0];
  const Cell best = held_cell(frame, pick, held);
  return rank < held[0] ? !beats(pick, best, value()) : beats(pick, value(), best);
}

// Stores the candidate of pick p if it beats the held value. If the arena lacks room for that, it
// returns false and the candidate stays, for the host to materialise again with a larger arena.
DS_PICK bool materialise_pick(const Args& args, const Frame& frame, u64* slot, int p) {
  const Pick pick = pick_of(p);
  u64& candidate = slot[kStateAt + pick.word];
  if (candidate == 0) return true;
  const u32 row = candidate_row(pick, candidate);
  Cell value = pick_cell(args, p, row);
  const u64 rank = 2 * (args.first_row + row + 1) + !value.null;
  u64* held = slot + kHeldAt + p * kHeldWords;
  const int decider = p + pick.follows;
  if (displaces(frame, pick_of(decider), slot + kHeldAt + decider * kHeldWords, rank,
                [&] { return pick_cell(args, decider, row); })) {
    if (pick.text) {
      const Text text = {text_of(value).bytes, value.null ? 0 : value.high};
      u64 at = held[1];
      if (text.size > held[2]) at = fetch_add(&frame.status->arena_used, text.size);
      if (at + text.size > frame.arena_size) return false;
      copy_bytes(frame.arena + at, text.bytes, text.size);
      value = {at, text.size, value.null};
    }
    held[0] = rank;
    held[1] = value.low;
    held[2] = value.high;
  }
  if (!pick.follows) candidate = 0;
  return true;
}

// The host fetches the candidates' text for some slots at a time, so that the cache misses overlap.
constexpr u64 kFetchedSlots = 64;

DS_FN void fetch_candidates(const Args& args, const Frame& frame, u64 begin, u64 end) {
  for (int p = 0; p < kPicks; ++p) {
    for (u64 i = begin; pick_of(p).text && i < end; ++i) {
      const u64 candidate =
          frame.table[u64(frame.touched[i]) * kSlotWords + kStateAt + pick_of(p).word];
      if (candidate != 0)
        prefetch(text_of(pick_cell(args, p, candidate_row(pick_of(p), candidate))).bytes);
    }
  }
}

// Completes the groups that the last scan touched, while its rows are still there.
DS_KERNEL(materialise) {
  const u64 touched = frame.status->touched;
  u64 admitted = 0;
  for (u64 i = thread_index(); i < touched; i += thread_count()) {
    if (!kConcurrent && i % kFetchedSlots == 0) {
      fetch_candidates(args, frame, i, lesser(i + kFetchedSlots, touched));
    }
    u64* slot = frame.table + u64(frame.touched[i]) * kSlotWords;
    if (kKeyAt > 0 && u32(slot[0]) != kMaterialised) {
      copy_words<kKeyWords>(slot + kKeyAt, evaluate(args, u32(slot[0]) - 1).key);
      slot[0] |= kMaterialised;
      ++admitted;
    }
    for (int p = 0; p < kPicks && materialise_pick(args, frame, slot, p);) ++p;
    if constexpr (kPicks > 0) slot[kDirtyAt] = 0;
  }
  if (admitted > 0) fetch_add(&frame.status->groups, admitted);
}

DS_FN u64 rank_of(const Rank& rank, const u64* slot, u64 index) {
  const bool in_key = i64(rank.word) < kKeyWords;
  const u64 word = kDirect && in_key ? index : slot[kStateAt + i64(rank.word) - kKeyWords];
  return rank_of(rank, word);
}

// Whether a slot is empty or its group is beyond the threshold. Nearly all may be one or the other,
// at random, so this has no branch on either.
DS_FN bool is_omitted(const Frame& frame, const u64* slot, u64 index) {
  if (frame.ranks[0].mask == 0) return slot[kStateAt] == 0;
  const u64 first = rank_of(frame.ranks[0], slot, index);
  const u64 second = rank_of(frame.ranks[1], slot, index);
  const u64 empty = -u64(slot[kStateAt] == 0);
  return (empty | u64(first > frame.threshold[0]) |
          (u64(first == frame.threshold[0]) & u64(second > frame.threshold[1]))) != 0;
}

DS_FN void export_slot(const Frame& frame, u64 index, u64 place) {
  const u64* slot = frame.table + index * kSlotWords;
  u64* record = frame.records + place * kRecordWords;
  copy_words<kKeyWords>(record, kDirect ? &index : slot + kKeyAt);
  copy_words<kBodyWords>(record + kKeyWords, slot + kStateAt);
}

// Appends the groups of a range of slots to the records, which have room for one more.
DS_KERNEL(export_groups) {
  if (!kConcurrent && kPicks == 0 && frame.ranks[0].mask == 0) {
    // Which slots are empty cannot be predicted, so their records are written and then written
    // over.
    u64 exported = frame.status->exported;
    for (u64 i = frame.begin; i < frame.end; ++i) {
      export_slot(frame, i, exported);
      exported += frame.table[i * kSlotWords + kStateAt] != 0;
    }
    frame.status->exported = exported;
    return;
  }
  for (u64 i = frame.begin + thread_index(); i < frame.end; i += thread_count()) {
    if (is_omitted(frame, frame.table + i * kSlotWords, i)) continue;
    export_slot(frame, i, fetch_add(&frame.status->exported, 1));
  }
}
