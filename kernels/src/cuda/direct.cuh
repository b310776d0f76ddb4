// Groups whose packed key is small enough to be the index of its slot.
//
// If the table fits in shared memory, a block accumulates there and adds each group to the global
// table once. A smaller table is kept in several copies, interleaved so that the lanes of a warp
// use different banks and do not wait for each other's atomics.

DS_KERNEL(scan) {
  __shared__ u64 copies[kSharedWords];  // [slot][word][copy]
  const u64 slots = u64(1) << frame.slot_bits;
  u32 copy_count = kWarpThreads;
  while (slots * kStateWords * copy_count > kSharedWords) copy_count /= 2;
  const u32 slot_words = kStateWords * copy_count;

  for (u32 i = threadIdx.x; i < slots * slot_words; i += kBlockThreads) copies[i] = 0;
  __syncthreads();

  u32 fault = 0;
  for_rows<kLargeState>(u32(frame.begin), u32(frame.end), [&](u32 i, bool live) {
    const Row row = scan_row(args, i);
    fault = greater(fault, row.fault);
    if (!live || !row.keep || row.fault != 0) return;
    if (copy_count == 0) {
      add_to_slot(args, frame, row.key[0], false, row.state);
    } else {
      const u32 copy = threadIdx.x & (copy_count - 1);
      fold_state(args, copies + u32(row.key[0]) * slot_words + copy, copy_count, row.state);
    }
  });
  report_fault(frame, fault);
  if (copy_count == 0) return;
  __syncthreads();

  for (u32 slot = threadIdx.x; slot < slots; slot += kBlockThreads) {
    u64 state[kStateWords] = {};
    for (u32 i = 0; i < copy_count; ++i) {
      const u64* copy = copies + slot * slot_words + ((i + slot) & (copy_count - 1));
      u64 other[kStateWords];
      unrolled<kStateWords>(DS_EACH(w) { other[DS_INDEX(w)] = copy[DS_INDEX(w) * copy_count]; });
      check_precision(frame, other);
      merge_state(args, state, other);
      centre(state);
    }
    if (state[0] != 0) add_to_slot(args, frame, slot, false, state);
  }
}
