// Keyed groups on one core. A block of rows is first evaluated into columns, in a loop that the
// compiler vectorises. If the block has only a few groups, each is then reduced under a mask.
// Otherwise the rows are added to their groups one by one.

// The padding keeps a block's columns from lying a multiple of 4 KiB apart, where loads from one
// would wait for stores to another.
constexpr u32 kColumnWords = kBlockRows + 8;

// A large state is not worth the time to compile each special case for it.
constexpr bool kSpecialised = kStateWords <= 16 && kPicks == 0;

// Word 0 of a row's state is odd if it is kept. If not it is 0, and in a direct table its home is
// kNoHome, whose low half is that of slot 0.
constexpr u64 kNoHome = u64(1) << 32;

constexpr u32 kUnknownHome = ~0u;

struct alignas(64) Block {
  u64 home[kColumnWords];
  u64 key[kKeyWords][kColumnWords];
  u64 state[kStateWords][kColumnWords];
  u32 kept = 0;
  u32 least_home;  // of a kept row, or else kUnknownHome
};

DS_FN void evaluate_all(const Args& args, const Frame& frame, u64 first, u64 rows,
                        Block& __restrict block, u32& fault) {
  u32 kept = 0, worst = 0, least_home = ~0u;
  for (u64 i = 0; i < rows; ++i) {
    const Row row = evaluate(args, first + i);
    const u64 home = home_of(frame, row.key);
    worst = greater(worst, row.fault);
    kept += row.keep;
    if constexpr (kDirect) {
      block.home[i] = row.keep ? home : kNoHome;
      least_home = lesser(least_home, u32(home) | -u32(!row.keep));
    } else {
      block.home[i] = home;
      unrolled<kKeyWords>(DS_EACH(k) { block.key[DS_INDEX(k)][i] = row.key[DS_INDEX(k)]; });
    }
    block.state[0][i] = unless(!row.keep, row.state[0]);
    unrolled<kStateWords, 1>(DS_EACH(w) { block.state[DS_INDEX(w)][i] = row.state[DS_INDEX(w)]; });
  }
  const Deleted deleted(args, first, rows);
  for (u32 n = 0; n < deleted.count; ++n) {
    const u32 i = deleted.rows[n];
    kept -= block.state[0][i] & 1;
    block.home[i] = kNoHome;
    block.state[0][i] = 0;
  }
  fault = greater(fault, live_fault(args, worst, first, first + rows));
  block.kept = kept;
  block.least_home = least_home;
}

// Fills the block with only the rows that are kept, one by one.
DS_FN void evaluate_kept(const Args& args, const Frame& frame, u64 first, u64 rows,
                         Block& __restrict block, u32& fault) {
  u16 selection[kBlockRows];
  block.kept = select_rows(args, first, rows, selection, fault);
  for (u32 n = 0; n < block.kept; ++n) {
    const Row row = evaluate(args, first + selection[n]);
    block.home[n] = home_of(frame, row.key);
    unrolled<kKeyWords>(DS_EACH(k) { block.key[DS_INDEX(k)][n] = row.key[DS_INDEX(k)]; });
    unrolled<kStateWords>(DS_EACH(w) { block.state[DS_INDEX(w)][n] = row.state[DS_INDEX(w)]; });
  }
}

// Evaluates some rows in the way that suits the share which the block's last use has kept. It
// returns the number of rows in the block.
DS_FN u32 evaluate_block(const Args& args, const Frame& frame, u64 first, u64 rows, Block& block,
                         u32& fault) {
  if (kFilters && block.kept < kBlockRows / 4) {
    evaluate_kept(args, frame, first, rows, block, fault);
    block.least_home = kUnknownHome;
    return block.kept;
  }
  evaluate_all(args, frame, first, rows, block, fault);
  return u32(rows);
}

#if defined(__AVX512F__)
constexpr u32 kLanes = 8;
#elif defined(__AVX2__) && !defined(__znver1__)  // Zen 1 works on half a vector at a time
constexpr u32 kLanes = 4;
#else
constexpr u32 kLanes = 2;
#endif
typedef u64 Words __attribute__((vector_size(8 * kLanes), may_alias));
typedef f64 Floats __attribute__((vector_size(8 * kLanes)));

// Adds the rows of a whole block that have one home.
DS_FN void reduce_group(const Args& args, const Frame& frame, const Block& block, u64 home) {
  Words totals[kStateWords] = {};
  for (u32 i = 0; i < kBlockRows; i += kLanes) {
    const auto mine = *reinterpret_cast<const Words*>(block.home + i) == home;
    unrolled<kStateWords>(DS_EACH(w) {
      constexpr int W = DS_INDEX(w);
      const Words words = *reinterpret_cast<const Words*>(block.state[W] + i);
      Words& total = totals[W];
      if constexpr (fold_of(W) == Fold::kAdd) {
        total = mine ? total + words : total;
      } else if constexpr (fold_of(W) == Fold::kAddFloat) {
        total = mine ? Words(Floats(total) + Floats(words)) : total;
      } else if constexpr (fold_of(W) == Fold::kOr) {
        total = mine ? total | words : total;
      } else {
        total = mine ? (total < words ? words : total) : total;
      }
    });
  }
  u64* state = frame.table + home * kSlotWords;
  unrolled<kStateWords>(DS_EACH(w) {
    constexpr int W = DS_INDEX(w);
    u64 total = 0;
    for (u32 lane = 0; lane < kLanes; ++lane) total = fold<W>(args, total, totals[W][lane]);
    state[W] = fold<W>(args, state[W], total);
  });
}

// Reduces a whole block group by group, if a pass for each beats a store for each row. That is so
// for very few groups, and for input that is sorted by its key.
DS_FN bool reduce_few(const Args& args, const Frame& frame, const Block& block) {
  u64 present = 0;  // bit n for the least home + n, and the last bit for all beyond
  for (u32 i = 0; i < kBlockRows; ++i) {
    present |= (block.state[0][i] & 1) << lesser<u64>(block.home[i] - block.least_home, 63);
  }
  if (present >> 63 || u32(__builtin_popcountll(present)) > kLanes) return false;
  for (; present != 0; present &= present - 1) {
    reduce_group(args, frame, block, block.least_home + __builtin_ctzll(present));
  }
  return true;
}

// Reduces the rows of a whole block that have one home, if they are many, and lists the other rows
// that are kept. One by one, each of them would have to wait for the store of the one before.
DS_FN bool reduce_common(const Args& args, const Frame& frame, const Block& block, u64 home,
                         u16* others, u32& count) {
  alignas(64) u8 marks[kBlockRows];
  count = 0;
  for (u32 i = 0; i < kBlockRows; ++i) {
    count += marks[i] = (block.home[i] != home) & (block.home[i] != kNoHome);
  }
  if (block.kept - count < kBlockRows / 2) return false;
  reduce_group(args, frame, block, home);
  list_marked(marks, others);
  return true;
}

// Gives the rows that are not kept an empty state, so that adding them does nothing. Where they are
// few, that costs less than listing the others.
DS_FN void empty_dropped(Block& block, u32 rows) {
  unrolled<kStateWords, 1>(DS_EACH(w) {
    for (u32 i = 0; i < rows; ++i) block.state[DS_INDEX(w)][i] &= -(block.state[0][i] & 1);
  });
}

// Merges neighbouring rows of one group, all of them kept, and returns how many are left. It has
// no branch on a row, where a probe for each would have several that cannot be predicted.
DS_FN u32 merge_neighbours(const Args& args, Block& __restrict block, u32 rows) {
  alignas(64) u8 ends[kBlockRows] = {};
  for (u64 i = 1; i < rows; ++i) {
    u64 differs = 0;
    unrolled<kKeyWords>(
        DS_EACH(k) { differs |= block.key[DS_INDEX(k)][i - 1] ^ block.key[DS_INDEX(k)][i]; });
    ends[i - 1] = differs != 0;
  }
  ends[rows - 1] = 1;
  // A sum of integers runs through the block, and a run's is a difference. The others start again.
  u64 running[kStateWords] = {}, before[kStateWords] = {};
#pragma GCC unroll 4
  for (u64 i = 0; i < rows; ++i) {
    unrolled<kStateWords>(DS_EACH(w) {
      constexpr int W = DS_INDEX(w);
      block.state[W][i] = running[W] = fold<W>(args, running[W], block.state[W][i]);
      if constexpr (fold_of(W) != Fold::kAdd) running[W] &= u64(ends[i]) - 1;
    });
  }
  u32 left = 0;
  for_marked(ends, [&](u32 i) {
    block.home[left] = block.home[i];
    unrolled<kKeyWords>(DS_EACH(k) { block.key[DS_INDEX(k)][left] = block.key[DS_INDEX(k)][i]; });
    unrolled<kStateWords>(DS_EACH(w) {
      constexpr int W = DS_INDEX(w);
      const u64 total = block.state[W][i];
      block.state[W][left] = total - before[W];
      if constexpr (fold_of(W) == Fold::kAdd) before[W] = total;
    });
    ++left;
  });
  return left;
}

// Counts a block off the wait for another try at a short cut, unless that is over.
DS_FN bool waited(u32& patience) {
  if (patience == 0) return true;
  --patience;
  return false;
}

// Is merge_neighbours for as long as that pays.
DS_FN u32 merge_runs(const Args& args, Block& block, u32 rows, u32& patience) {
  if constexpr (kSpecialised && !kDirect && kCentres == 0) {
    if (waited(patience)) {
      const u32 left = merge_neighbours(args, block, rows);
      patience = left > rows / 4 * 3 ? 64 : 0;
      return left;
    }
  }
  return rows;
}

// Fetches the texts that the rows of a block offer to a least or a greatest, so that the
// cache misses overlap. Those of a dictionary lie anywhere.
DS_FN void fetch_offered(const Args& args, const Block& block, const u16* rows) {
  unrolled<kPicks>(DS_EACH(p) {
    constexpr Pick pick = pick_of(DS_INDEX(p));
    if constexpr (pick.text && !pick.follows && fold_of(pick.word) == Fold::kPick) {
      for (u32 n = 0; n < block.kept; ++n) {
        const u64 candidate = block.state[pick.word][rows[n]];
        if (candidate == 0) continue;
        prefetch(text_of(pick_cell(args, DS_INDEX(p), candidate_row(pick, candidate))).bytes);
      }
    }
  });
}

// Adds the rows at(0) to at(count - 1) of a block to their groups.
template <bool Prefetch, class At>
DS_FN void add_rows(const Args& args, const Frame& frame, const Block& __restrict block, u32 count,
                    At at, u64& admitted) {
  const auto fetch = [&](u32 n) {
    if (Prefetch && n < count) prefetch_slot(frame, u32(block.home[at(n)]));
  };
  for (u32 n = 0; n < kPrefetchRows; ++n) fetch(n);
  for (u32 n = 0; n < count; ++n) {
    fetch(n + kPrefetchRows);
    const u32 i = at(n);
    u64 key[kKeyWords] = {};
    if constexpr (!kDirect) {
      unrolled<kKeyWords>(DS_EACH(k) { key[DS_INDEX(k)] = block.key[DS_INDEX(k)][i]; });
    }
    u64* slot = find_slot(frame, key, u32(block.home[i]), admitted);
    u64 state[kStateWords];
    unrolled<kStateWords>(DS_EACH(w) { state[DS_INDEX(w)] = block.state[DS_INDEX(w)][i]; });
    merge_state(args, slot + kStateAt, state);
    centre_at_times(slot + kStateAt);
    touch(frame, slot);
  }
}

DS_KERNEL(scan) {
  const bool cached = is_cached(frame);
  Block block;
  u16 selection[kBlockRows];
  u64 admitted = 0;
  u32 fault = 0;
  // These count the blocks to go before looking again for one of few groups or of runs, and for a
  // common group.
  [[maybe_unused]] u32 patience = 0, common_patience = 0;
  [[maybe_unused]] u64 common = 0;
  for (u64 first = frame.begin; first < frame.end; first += kBlockRows) {
    const u32 rows = evaluate_block(args, frame, first, lesser<u64>(kBlockRows, frame.end - first),
                                    block, fault);
    if (fault != 0) break;
    if (block.kept == 0) continue;
    bool listed = false;
    u32 count = block.kept;
    if constexpr (kSpecialised && kDirect && kCentres == 0) {
      if (rows == kBlockRows && block.kept > kBlockRows / 4 && block.least_home != kUnknownHome) {
        if (waited(patience)) {
          if (reduce_few(args, frame, block)) continue;
          patience = 16;
        }
        if (waited(common_patience) &&
            !(listed = reduce_common(args, frame, block, common, selection, count))) {
          const u64* homes = block.home;
          common = homes[1] == homes[kBlockRows - 1] ? homes[1] : homes[kBlockRows / 2];
          common_patience = 16;
        }
      }
    }
    if constexpr (kSpecialised) {
      if (!listed && (block.kept == rows || (kDirect && block.kept > rows / 2))) {
        if (block.kept != rows) empty_dropped(block, rows);
        frame.status->kept += count = merge_runs(args, block, rows, patience);
        const auto all = [](u32 n) { return n; };
        cached ? add_rows<false>(args, frame, block, count, all, admitted)
               : add_rows<true>(args, frame, block, count, all, admitted);
        continue;
      }
    }
    if (!listed) {
      frame.status->kept += count = block.kept;
      for (u32 i = 0, n = 0; n < count; n += block.state[0][i++] & 1) selection[n] = u16(i);
      fetch_offered(args, block, selection);
    }
    add_rows<true>(args, frame, block, count, [&](u32 n) { return selection[n]; }, admitted);
  }
  fetch_max(&frame.status->fault, fault);
  frame.status->groups += admitted;
}
