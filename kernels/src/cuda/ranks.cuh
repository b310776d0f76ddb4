// Top-k on a GPU.

DS_KERNEL(scan) {
  const u64 threshold = leading_threshold(frame);
  u32 fault = 0;
  for_rows(u32(frame.begin), u32(frame.end), [&](u32 i, bool live) {
    const Row row = scan_row(args, i);
    fault = greater(fault, row.fault);
    if (live && row.keep && leading_word<0>(row) <= threshold) offer(args, frame, i);
  });
  if (fault != 0) fetch_max(&frame.status->fault, fault);
}

// A block counts in shared memory, and then adds each bin that it has used to the global one.
DS_KERNEL(histogram) {
  static_assert(kBins == kBlockThreads, "each thread looks after one bin");
  __shared__ u32 bins[kBins];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (u64 i = frame.begin + thread_index(); i < frame.end; i += thread_count()) {
    atomicAdd(bins + key_byte(args, frame, frame.rows[i]), 1);
  }
  __syncthreads();
  if (bins[threadIdx.x] != 0) fetch_add(frame.status->bins + threadIdx.x, bins[threadIdx.x]);
}
