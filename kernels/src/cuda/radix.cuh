// A pass of the radix sort on a GPU, where a tile is one warp's. A warp takes its pairs 32 at a
// time and in order, and lanes with the same digit rank themselves by their number, so the pass is
// stable.

constexpr u32 kDigitBits = 8, kDigits = 1 << kDigitBits;
constexpr u32 kBlockWarps = kBlockThreads / kWarpThreads;

DS_FN u32 lane_index() { return threadIdx.x % kWarpThreads; }

// Has all the lanes of some warp call visit for each item from begin to end.
template <class Visit>
DS_FN void for_warps(const Frame& frame, Visit visit) {
  const u64 warps = thread_count() / kWarpThreads;
  for (u64 i = frame.begin + thread_index() / kWarpThreads; i < frame.end; i += warps) visit(i);
}

// All 32 lanes call this. Each gets the sum of carry and the earlier lanes' numbers, and carry
// gains them all.
DS_FN u32 sum_before(u32 n, u32& carry) {
  u32 sum = n;
  for (u32 distance = 1; distance < kWarpThreads; distance *= 2) {
    const u32 earlier = __shfl_up_sync(kWholeWarp, sum, distance);
    if (lane_index() >= distance) sum += earlier;
  }
  const u32 before = carry + sum - n;
  carry += __shfl_sync(kWholeWarp, sum, kWarpThreads - 1);
  return before;
}

DS_KERNEL(count_digits) {
  __shared__ u32 warp_counts[kBlockWarps][kDigits];
  u32* counts = warp_counts[threadIdx.x / kWarpThreads];
  for_warps(frame, [&](u64 tile) {
    for (u32 digit = lane_index(); digit < kDigits; digit += kWarpThreads) counts[digit] = 0;
    __syncwarp();
    const u64 end = tile_start(args, tile + 1);
    for (u64 i = tile_start(args, tile) + lane_index(); i < end; i += kWarpThreads) {
      atomicAdd(counts + (load(args.keys + i) >> frame.shift & (kDigits - 1)), 1);
    }
    __syncwarp();
    for (u32 digit = lane_index(); digit < kDigits; digit += kWarpThreads) {
      args.counts[digit * args.tiles + tile] = counts[digit];
    }
  });
}

// Replaces each count with that of its digit in all earlier tiles, and notes the digit's total.
DS_KERNEL(sum_counts) {
  for_warps(frame, [&](u64 digit) {
    u32* counts = args.counts + digit * args.tiles;
    u32 total = 0;
    for (u64 first = 0; first < args.tiles; first += kWarpThreads) {
      const u64 tile = first + lane_index();
      const u32 before = sum_before(tile < args.tiles ? counts[tile] : 0, total);
      if (tile < args.tiles) counts[tile] = before;
    }
    if (lane_index() == 0) args.counts[kDigits * args.tiles + digit] = total;
  });
}

DS_KERNEL(scatter_digit) {
  __shared__ u32 warp_places[kBlockWarps][kDigits];
  u32* next = warp_places[threadIdx.x / kWarpThreads];
  for_warps(frame, [&](u64 tile) {
    u32 lesser_digits = 0;
    for (u32 digit = lane_index(); digit < kDigits; digit += kWarpThreads) {
      const u32 total = load(args.counts + kDigits * args.tiles + digit);
      next[digit] =
          sum_before(total, lesser_digits) + load(args.counts + digit * args.tiles + tile);
    }
    __syncwarp();
    const u64 end = tile_start(args, tile + 1);
    for (u64 first = tile_start(args, tile); first < end; first += kWarpThreads) {
      const u64 i = first + lane_index();
      const bool live = i < end;
      const u64 key = live ? load(args.keys + i) : 0;
      const u32 digit = key >> frame.shift & (kDigits - 1);
      const u32 peers = __match_any_sync(kWholeWarp, live ? digit : kDigits);
      const u32 rank = __popc(peers & ((1u << lane_index()) - 1)), to = next[digit] + rank;
      __syncwarp();
      if (live) {
        if (rank == 0) next[digit] = to + __popc(peers);
        args.to_keys[to] = key;
        args.to_order[to] = load(args.order + i);
      }
      __syncwarp();
    }
  });
}
