// What a value does to the HyperLogLog of DuckDB's approx_count_distinct: the number of its
// register, times 64, plus the rank that it offers that. Values of one cell give the same estimate.

DS_FN u32 sketch_cell(u64 x) {
  for (int round = 0; round < 2; ++round) x = (x ^ x >> 32) * 0xd6e8feb86659fd93ull;
  x ^= x >> 32;
  const u64 rest = x >> 10 | 1ull << 54;
  // The lowest bit that is set, as a power of two, has the rank for its exponent.
  const u64 exponent = bits_of(f64(i64(rest & (0 - rest)))) >> 52;
  return u32(x & 1023) * 64 + u32(exponent) - 1022;
}

// DuckDB has one zero and one NaN.
DS_FN u32 sketch_cell_of_float(f64 x) {
  return sketch_cell(x == 0 ? 0 : x != x ? 0x7ff8000000000000ull : bits_of(x));
}
