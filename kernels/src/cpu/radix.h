// A pass of the radix sort on the host, where a tile is one thread's.

// The counts of this many digits stay in the first-level cache.
constexpr u32 kDigitBits = 11, kDigits = 1 << kDigitBits;

DS_KERNEL(count_digits) {
  for (u64 tile = frame.begin; tile < frame.end; ++tile) {
    u32 counts[kDigits] = {};
    for (u64 i = tile_start(args, tile), end = tile_start(args, tile + 1); i < end; ++i) {
      ++counts[args.keys[i] >> frame.shift & (kDigits - 1)];
    }
    for (u32 digit = 0; digit < kDigits; ++digit) {
      args.counts[digit * args.tiles + tile] = counts[digit];
    }
  }
}

// Replaces each count with the place of the first pair that it counts.
DS_KERNEL(sum_counts) {
  u32 total = 0;
  for (u64 i = 0; i < frame.end * args.tiles; ++i) {
    total += args.counts[i];
    args.counts[i] = total - args.counts[i];
  }
}

DS_KERNEL(scatter_digit) {
  for (u64 tile = frame.begin; tile < frame.end; ++tile) {
    u32 next[kDigits];
    for (u32 digit = 0; digit < kDigits; ++digit) {
      next[digit] = args.counts[digit * args.tiles + tile];
    }
    for (u64 i = tile_start(args, tile), end = tile_start(args, tile + 1); i < end; ++i) {
      const u64 key = args.keys[i];
      const u32 to = next[key >> frame.shift & (kDigits - 1)]++;
      args.to_keys[to] = key;
      args.to_order[to] = args.order[i];
    }
  }
}
