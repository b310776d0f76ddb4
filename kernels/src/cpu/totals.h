// Totals on one core: one fused loop without branches, which the compiler vectorises.

// Floating-point sums may not be reordered by the compiler, so they and their pivots have a lane
// for every row of a block. Integer words reduce in registers.
DS_FN constexpr bool has_lanes(int word) {
  return fold_of(word) == Fold::kAddFloat || fold_of(word) == Fold::kPivot;
}

DS_KERNEL(scan) {
  u64 total[kStateWords] = {};
  u64 lanes[kStateWords][kBlockRows];
  bool laned = false;
  unrolled<kStateWords>(DS_EACH(w) {
    if constexpr (has_lanes(DS_INDEX(w))) {
      for (u64& lane : lanes[DS_INDEX(w)]) lane = 0;
      laned = true;
    }
  });
  u32 fault = 0;
  for (u64 first = frame.begin; first < frame.end; first += kBlockRows) {
    const u64 rows = lesser<u64>(kBlockRows, frame.end - first);
    const BlockRows block(args, first);
    for (u64 i = 0; i < rows; ++i) {
      Row row = block.at(args, i);
      fault = greater(fault, row.fault);
      unrolled<kStateWords>(DS_EACH(w) { row.state[DS_INDEX(w)] &= -u64(row.keep); });
      move_pivots(row.state, [&](auto c, u64 own) {
        constexpr int W = centre_of(DS_INDEX(c)).pivot;
        return fold<W>(args, lanes[W][i], own);
      });
      unrolled<kStateWords>(DS_EACH(w) {
        constexpr int W = DS_INDEX(w);
        if constexpr (has_lanes(W)) {
          lanes[W][i] = fold<W>(args, lanes[W][i], row.state[W]);
        } else {
          total[W] = fold<W>(args, total[W], row.state[W]);
        }
      });
    }
  }
  fetch_max(&frame.status->fault, fault);
  for (u32 i = 0; laned && i < kBlockRows; ++i) {
    u64 lane[kStateWords] = {};
    unrolled<kStateWords>(DS_EACH(w) {
      if constexpr (has_lanes(DS_INDEX(w))) lane[DS_INDEX(w)] = lanes[DS_INDEX(w)][i];
    });
    merge_state(args, total, lane);
    centre(total);
  }
  merge_state(args, frame.table, total);
  centre(frame.table);
  touch(frame, frame.table);
}
