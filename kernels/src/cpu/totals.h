// Totals on one core: one fused loop without branches, which the compiler vectorises.

// Floating-point sums may not be reordered by the compiler, so they and their pivots have a lane
// for every row of a block. Integer words reduce in registers. A deleted row is undone afterwards:
// its lanes get back what they held, and it is subtracted from the integer sums. So in a table with
// deletes, all other words have lanes too.
DS_FN constexpr bool has_lanes(int word) {
  const Fold fold = fold_of(word);
  return fold == Fold::kAddFloat || fold == Fold::kPivot || (kDeletes && fold != Fold::kAdd);
}

template <bool Laned, class Body>
DS_FN void for_words(Body&& body) {
  unrolled<kStateWords>(DS_EACH(w) {
    if constexpr (has_lanes(DS_INDEX(w)) == Laned) body(w);
  });
}

// What a row adds to word W. A deleted row may fail and so be out of bounds, and is cut down to
// them so that it can be subtracted exactly.
template <int W>
DS_FN u64 kept_word(const Row& row) {
  if constexpr (row_bits_of(W) > 32) {
    return row.state[W] & -u64(row.keep);
  } else {
    constexpr u32 kBounds = kDeletes ? ~0u >> (32 - row_bits_of(W)) : ~0u;
    return u32(row.state[W]) & -u32(row.keep) & kBounds;
  }
}

DS_FN void centre_lanes(u64 (&lanes)[kStateWords][kBlockRows]) {
  for (u32 i = 0; i < kBlockRows; ++i) {
    u64 lane[kStateWords] = {};
    for_words<true>(DS_EACH(w) { lane[DS_INDEX(w)] = lanes[DS_INDEX(w)][i]; });
    centre(lane);
    for_words<true>(DS_EACH(w) { lanes[DS_INDEX(w)][i] = lane[DS_INDEX(w)]; });
  }
}

DS_KERNEL(scan) {
  u64 total[kStateWords] = {};
  u64 lanes[kStateWords][kBlockRows], saved[kDeletes ? kBlockRows : 1][kStateWords];
  bool laned = false;
  for_words<true>(DS_EACH(w) {
    for (u64& lane : lanes[DS_INDEX(w)]) lane = 0;
    laned = true;
  });
  u32 fault = 0;
  for (u64 first = frame.begin; first < frame.end; first += kBlockRows) {
    const u64 rows = lesser<u64>(kBlockRows, frame.end - first);
    const Deleted deleted(args, first, rows);
    for (u32 n = 0; n < deleted.count; ++n) {
      for_words<true>(DS_EACH(w) { saved[n][DS_INDEX(w)] = lanes[DS_INDEX(w)][deleted.rows[n]]; });
    }
    u32 small[kStateWords] = {};  // a vector holds twice as many of these, and a block's sum fits
    for (u64 i = 0; i < rows; ++i) {
      Row row = evaluate(args, first + i);
      fault = greater(fault, row.fault);
      unrolled<kStateWords>(DS_EACH(w) { row.state[DS_INDEX(w)] = kept_word<DS_INDEX(w)>(row); });
      move_pivots(row.state, [&](auto c, u64 own) {
        constexpr int W = centre_of(DS_INDEX(c)).pivot;
        return fold<W>(args, lanes[W][i], own);
      });
      unrolled<kStateWords>(DS_EACH(w) {
        constexpr int W = DS_INDEX(w);
        if constexpr (has_lanes(W)) {
          lanes[W][i] = fold<W>(args, lanes[W][i], row.state[W]);
        } else if constexpr (row_bits_of(W) <= 24) {
          small[W] += u32(row.state[W]);
        } else {
          total[W] = fold<W>(args, total[W], row.state[W]);
        }
      });
    }
    for_words<false>(DS_EACH(w) {
      if constexpr (row_bits_of(DS_INDEX(w)) <= 24) total[DS_INDEX(w)] += small[DS_INDEX(w)];
    });
    for (u32 n = 0; n < deleted.count; ++n) {
      const Row row = evaluate(args, first + deleted.rows[n]);
      for_words<true>(DS_EACH(w) { lanes[DS_INDEX(w)][deleted.rows[n]] = saved[n][DS_INDEX(w)]; });
      for_words<false>(DS_EACH(w) { total[DS_INDEX(w)] -= kept_word<DS_INDEX(w)>(row); });
    }
    if (kCentres > 0 && ((first - frame.begin) / kBlockRows + 1) % kUncentredRows == 0) {
      centre_lanes(lanes);
    }
  }
  fetch_max(&frame.status->fault, live_fault(args, fault, frame.begin, frame.end));
  for (u32 i = 0; laned && i < kBlockRows; ++i) {
    u64 lane[kStateWords] = {};
    for_words<true>(DS_EACH(w) { lane[DS_INDEX(w)] = lanes[DS_INDEX(w)][i]; });
    merge_state(args, total, lane);
    centre(total);
  }
  merge_state(args, frame.table, total);
  centre(frame.table);
  touch(frame, frame.table);
}
