// Totals: each thread reduces its rows in registers, then each warp by shuffles, then the block
// through shared memory. A block ends with one global atomic for each word of state.

constexpr u32 kBlockWarps = kBlockThreads / kWarpThreads;

// All 32 lanes call this. Lane 0 then holds the state of the first Lanes of them.
template <u32 Lanes>
DS_FN void reduce_warp(const Args& args, u64* state) {
#pragma unroll 1
  for (u32 distance = Lanes / 2; distance > 0; distance /= 2) {
    u64 other[kStateWords];
    unrolled<kStateWords>(DS_EACH(w) {
      other[DS_INDEX(w)] = __shfl_down_sync(kWholeWarp, state[DS_INDEX(w)], distance);
    });
    merge_state(args, state, other);
    centre(state);
  }
}

DS_KERNEL(scan) {
  __shared__ u64 warp_states[kBlockWarps][kStateWords];
  u64 state[kStateWords] = {};
  u32 fault = 0, rows = 0;
  for_rows<kLargeState>(u32(frame.begin), u32(frame.end), [&](u32 i, bool live) {
    Row row = scan_row(args, i);
    fault = greater(fault, row.fault);
    unrolled<kStateWords>(DS_EACH(w) {
      if (!live || !row.keep) row.state[DS_INDEX(w)] = 0;
    });
    merge_state(args, state, row.state);
    if (kCentres > 0 && ++rows % kUncentredRows == 0) centre(state);
  });
  report_fault(frame, fault);

  const u32 warp = threadIdx.x / kWarpThreads, lane = threadIdx.x % kWarpThreads;
  reduce_warp<kWarpThreads>(args, state);
  if (lane == 0) copy_words<kStateWords>(warp_states[warp], state);
  __syncthreads();
  if (warp != 0) return;
  copy_words<kStateWords>(state, warp_states[lane % kBlockWarps]);
  reduce_warp<kBlockWarps>(args, state);
  if (lane == 0 && state[0] != 0) add_to_slot(args, frame, 0, false, state);
}
