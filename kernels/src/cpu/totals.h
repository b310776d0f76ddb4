// Totals on one core: one fused loop without branches, which the compiler vectorises.

// Floating-point sums may not be reordered by the compiler, so each has a lane for every row of a
// block. Integer words reduce in registers.
constexpr u32 kBlockRows = 256;

DS_KERNEL(scan) {
  u64 total[kStateWords] = {};
  f64 lanes[kStateWords][kBlockRows];
  unrolled<kStateWords>(DS_EACH(w) {
    if constexpr (fold_of(DS_INDEX(w)) == Fold::kAddFloat) {
      for (f64& lane : lanes[DS_INDEX(w)]) lane = 0;
    }
  });
  u32 fault = 0;
  for (u64 block = frame.begin; block < frame.end; block += kBlockRows) {
    const u64 rows = lesser<u64>(kBlockRows, frame.end - block);
    for (u64 i = 0; i < rows; ++i) {
      const Row row = evaluate(args, block + i);
      fault = greater(fault, row.fault);
      unrolled<kStateWords>(DS_EACH(w) {
        constexpr int W = DS_INDEX(w);
        const u64 word = row.state[W] & -u64(row.keep);
        if constexpr (fold_of(W) == Fold::kAddFloat) {
          lanes[W][i] += float_of(word);
        } else {
          total[W] = fold<W>(args, total[W], word);
        }
      });
    }
  }
  fetch_max(&frame.status->fault, fault);
  unrolled<kStateWords>(DS_EACH(w) {
    constexpr int W = DS_INDEX(w);
    if constexpr (fold_of(W) == Fold::kAddFloat) {
      for (const f64 lane : lanes[W]) total[W] = fold<W>(args, total[W], bits_of(lane));
    }
    frame.table[W] = fold<W>(args, frame.table[W], total[W]);
  });
  touch(frame, frame.table);
}
