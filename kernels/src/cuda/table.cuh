// The table of groups that all blocks share. It has no locks and reserves no key.
//
// One compare-and-swap claims a slot, by putting a row's number in its tag. Until the kernel ends,
// other threads learn the slot's key by evaluating that row themselves. So they read nothing that
// this kernel has written except by atomics, and need no fence. `materialise` then stores the key.

constexpr bool kLargeState = kStateWords > 16;

// Returns the tag of a slot, or a pivot, having made it `tag` if it was zero.
DS_FN u64 claim(u64* slot_tag, u64 tag, bool& claimed) {
  u64 held = peek(slot_tag);
  if (held == 0) held = atomicCAS(slot_tag, 0, tag);
  claimed = held == 0;
  return claimed ? tag : held;
}

// Folds a value into word W of some state, in shared or in global memory.
template <int W>
DS_FN void fold_into(const Args& args, u64* word, u64 value) {
  if (value == 0) return;
  if constexpr (fold_of(W) == Fold::kAdd) {
    atomicAdd(word, value);
  } else if constexpr (fold_of(W) == Fold::kAddFloat) {
    atomicAdd(reinterpret_cast<f64*>(word), float_of(value));
  } else if constexpr (fold_of(W) == Fold::kMax) {
    atomicMax(word, value);
  } else if constexpr (fold_of(W) == Fold::kOr) {
    atomicOr(word, value);
  } else if constexpr (fold_of(W) == Fold::kPick) {
    for (u64 held = peek(word); fold<W>(args, held, value) != held;) {
      const u64 seen = atomicCAS(word, held, value);
      if (seen == held) break;
      held = seen;
    }
  }
}

// Folds a whole state into one whose words lie stride apart.
DS_FN void fold_state(const Args& args, u64* into, u32 stride, const u64* state) {
  u64 moved[kStateWords];
  unrolled<kStateWords>(DS_EACH(w) { moved[DS_INDEX(w)] = state[DS_INDEX(w)]; });
  move_pivots(moved, [&](auto c, u64 own) {  // the first to come sets a pivot for good
    constexpr Centre at = centre_of(DS_INDEX(c));
    bool claimed;
    return own == 0 ? 0 : claim(into + at.pivot * stride, own, claimed);
  });
  unrolled<kStateWords>(DS_EACH(w) {
    constexpr int W = DS_INDEX(w);
    if constexpr (fold_of(W) == Fold::kAddCompensated) {
      const f64 held = atomicAdd(reinterpret_cast<f64*>(into + W * stride), float_of(moved[W]));
      add_float(moved[W + 1], rounding_error(held, float_of(moved[W])));
    } else {
      fold_into<W>(args, into + W * stride, moved[W]);
    }
  });
}

// Adds a state to a slot, and lists the slot for materialise if that has work on it.
DS_FN void add_to_slot(const Args& args, const Frame& frame, u64 index, bool claimed,
                       const u64* state) {
  u64* slot = frame.table + index * kSlotWords;
  fold_state(args, slot + kStateAt, 1, state);
  bool listed = claimed;
  if constexpr (kPicks > 0) {
    listed = peek(slot + kDirtyAt) == 0 && atomicExch(slot + kDirtyAt, 1) == 0;
  }
  if (listed) frame.touched[atomicAdd(&frame.status->touched, 1)] = u32(index);
}

DS_FN u64 tag_of(u64 hash, u32 row) { return (hash & ~kMaterialised) | (row + 1); }

// Adds a state to the group of a row, whose key and hash these are.
DS_FN void add_to_group(const Args& args, const Frame& frame, u32 row, const u64* key, u64 hash,
                        const u64* state) {
  const u64 tag = tag_of(hash, row), mask = (u64(1) << frame.slot_bits) - 1;
  u64 index = hash >> (64 - frame.slot_bits);
  bool claimed;
  for (;; index = (index + 1) & mask) {
    u64* slot = frame.table + index * kSlotWords;
    const u64 held = claim(slot, tag, claimed);
    if (claimed) break;
    if ((held ^ tag) > kMaterialised) continue;
    if (u32(held) == kMaterialised ? same_key(slot + kKeyAt, key)
                                   : same_key(evaluate(args, u32(held) - 1).key, key)) {
      break;
    }
  }
  add_to_slot(args, frame, index, claimed, state);
}

DS_FN void report_fault(const Frame& frame, u32 fault) {
  if (fault != 0) fetch_max(&frame.status->fault, fault);
}

// Reports a state from shared memory whose pivot has cost it precision, which centring would hide.
// imprecise in moments.go makes the same test of the global table, and explains it.
DS_FN void check_precision(const Frame& frame, const u64* state) {
  unrolled<kCompensated ? 0 : kProducts>(DS_EACH(p) {
    constexpr Product at = product_of(DS_INDEX(p));
    constexpr Centre x = centre_of(at.x);
    const f64 count = float_of(state[x.count]), sum = float_of(state[x.sum]);
    if (at.x != at.y || count * count <= kErrorBudget) return;
    const f64 squares = float_of(state[at.word]), loss = squares / (squares - sum * (sum / count));
    if (loss < 0 || (loss > kOrdinaryLoss && loss * count > kErrorBudget)) {
      report_fault(frame, kImprecise);
    }
  });
}

// Adds records to the table. None may be of a group that is there already.
DS_KERNEL(absorb) {
  for (u64 i = frame.begin + thread_index(); i < frame.end; i += thread_count()) {
    const u64* record = frame.records + i * kRecordWords;
    u64 index = kKeyWords > 0 ? record[0] : 0;
    if constexpr (!kDirect) {
      const u64 hash = hash_key(record), mask = (u64(1) << frame.slot_bits) - 1;
      index = hash >> (64 - frame.slot_bits);
      while (atomicCAS(frame.table + index * kSlotWords, 0, hash | kMaterialised) != 0) {
        index = (index + 1) & mask;
      }
      copy_words<kKeyWords>(frame.table + index * kSlotWords + kKeyAt, record);
    }
    copy_words<kBodyWords>(frame.table + index * kSlotWords + kStateAt, record + kKeyWords);
  }
  if (!kDirect && thread_index() == 0) frame.status->groups += frame.end - frame.begin;
}
