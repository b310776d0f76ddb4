// Keyed groups on one core. A block of rows is first evaluated into columns, in a loop that the
// compiler vectorises, and then the rows that it keeps are added to their groups one by one.

constexpr u32 kBlockRows = 512;

// A table of at most this many bytes is taken to stay in the cache.
constexpr u64 kCachedBytes = 256 << 10;

struct alignas(64) Block {
  u64 home[kBlockRows];
  u64 key[kKeyWords][kBlockRows];
  u64 state[kStateWords][kBlockRows];
  u32 keep[kBlockRows];
};

// Returns how many rows are kept.
DS_FN u32 evaluate_block(const Args& args, const Frame& frame, u64 first, u64 rows,
                         Block& __restrict block, u32& fault) {
  u32 kept = 0, worst = 0;
  for (u64 i = 0; i < rows; ++i) {
    const Row row = evaluate(args, first + i);
    worst = greater(worst, row.fault);
    kept += row.keep;
    block.keep[i] = row.keep;
    block.home[i] = home_of(frame, row.key);
    if constexpr (!kDirect) {
      unrolled<kKeyWords>(DS_EACH(k) { block.key[DS_INDEX(k)][i] = row.key[DS_INDEX(k)]; });
    }
    unrolled<kStateWords, 1>(DS_EACH(w) { block.state[DS_INDEX(w)][i] = row.state[DS_INDEX(w)]; });
  }
  fault = greater(fault, worst);
  return kept;
}

// Adds the rows at(0) to at(count - 1) of a block to their groups.
template <bool Prefetch, class At>
DS_FN void add_rows(const Args& args, const Frame& frame, const Block& __restrict block, u32 count,
                    At at, u64& admitted) {
  const auto prefetch = [&](u32 n) {
    if (Prefetch && n < count) __builtin_prefetch(frame.table + block.home[at(n)] * kSlotWords, 1);
  };
  for (u32 n = 0; n < kPrefetchRows; ++n) prefetch(n);
  for (u32 n = 0; n < count; ++n) {
    prefetch(n + kPrefetchRows);
    const u32 i = at(n);
    u64 key[kKeyWords] = {};
    if constexpr (!kDirect) {
      unrolled<kKeyWords>(DS_EACH(k) { key[DS_INDEX(k)] = block.key[DS_INDEX(k)][i]; });
    }
    u64* slot = find_slot(frame, key, block.home[i], admitted);
    u64* state = slot + kStateAt;
    ++state[0];
    unrolled<kStateWords, 1>(DS_EACH(w) {
      constexpr int W = DS_INDEX(w);
      state[W] = fold<W>(args, state[W], block.state[W][i]);
    });
    touch(frame, slot);
  }
}

DS_KERNEL(scan) {
  const bool cached = (sizeof(u64) * kSlotWords << frame.slot_bits) <= kCachedBytes;
  Block block;
  u16 selection[kBlockRows];
  u64 admitted = 0;
  u32 fault = 0;
  const auto add = [&](u32 count, auto at) {
    cached ? add_rows<false>(args, frame, block, count, at, admitted)
           : add_rows<true>(args, frame, block, count, at, admitted);
  };
  for (u64 first = frame.begin; first < frame.end; first += kBlockRows) {
    const u32 rows = u32(lesser<u64>(kBlockRows, frame.end - first));
    const u32 kept = evaluate_block(args, frame, first, rows, block, fault);
    if (kept == rows) {
      add(rows, [](u32 n) { return n; });
    } else if (kept > 0) {
      for (u32 i = 0, n = 0; n < kept; n += block.keep[i++]) selection[n] = u16(i);
      add(kept, [&](u32 n) { return selection[n]; });
    }
  }
  fetch_max(&frame.status->fault, fault);
  frame.status->groups += admitted;
}
