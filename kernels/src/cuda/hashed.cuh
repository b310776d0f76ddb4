// Groups with any key.
//
// While groups are few, each block gathers them in a small hash table in shared memory, and adds
// each to the global table once. Its slots are claimed as the global ones are. A row that finds no
// place there within a few probes goes straight to the global table, as all rows do once groups
// are known to be many.

DS_FN constexpr u32 local_slots() {
  u32 slots = 1;
  while (2 * slots * (1 + kStateWords) <= kSharedWords) slots *= 2;
  return slots;
}

constexpr u32 kLocalSlots = local_slots();
constexpr u32 kLocalProbes = 16;

struct LocalTable {
  u64 tags[kLocalSlots];
  u64 states[kStateWords][kLocalSlots];
};

// Returns whether the row found a place. Lanes with different salts keep a group in different
// slots, so that very few groups do not serialise a warp's atomics.
DS_FN bool add_locally(const Args& args, LocalTable& local, u32 i, const Row& row, u64 hash,
                       u32 salt) {
  const u64 salted = hash_word(hash, salt), tag = tag_of(salted, i);
  for (u32 probe = 0; probe < kLocalProbes; ++probe) {
    const u32 slot = (u32(salted >> 32) + probe) % kLocalSlots;
    bool claimed;
    const u64 held = claim(local.tags + slot, tag, claimed);
    if (claimed ||
        ((held ^ tag) <= kMaterialised && same_key(evaluate(args, u32(held) - 1).key, row.key))) {
      fold_state(args, local.states[0] + slot, kLocalSlots, row.state);
      return true;
    }
  }
  return false;
}

DS_KERNEL(scan) {
  __shared__ LocalTable local;
  const bool few = frame.groups <= kLocalSlots;
  u32 salts = frame.groups == 0 ? 1 : kWarpThreads;
  while (salts > 1 && 4 * salts * frame.groups > kLocalSlots) salts /= 2;

  for (u32 slot = threadIdx.x; few && slot < kLocalSlots; slot += kBlockThreads) {
    local.tags[slot] = 0;
    unrolled<kStateWords>(DS_EACH(w) { local.states[DS_INDEX(w)][slot] = 0; });
  }
  __syncthreads();

  u32 fault = 0;
  for (u64 i = frame.begin + thread_index(); i < frame.end; i += thread_count()) {
    const Row row = scan_row(args, i);
    fault = greater(fault, row.fault);
    if (!row.keep) continue;
    const u64 hash = hash_key(row.key);
    if (!few || !add_locally(args, local, u32(i), row, hash, threadIdx.x & (salts - 1))) {
      add_to_group(args, frame, u32(i), row.key, hash, row.state);
    }
  }
  report_fault(frame, fault);
  __syncthreads();

  for (u32 slot = threadIdx.x; few && slot < kLocalSlots; slot += kBlockThreads) {
    if (local.tags[slot] == 0) continue;
    const u32 i = u32(local.tags[slot]) - 1;
    const Row row = evaluate(args, i);
    u64 state[kStateWords];
    unrolled<kStateWords>(DS_EACH(w) { state[DS_INDEX(w)] = local.states[DS_INDEX(w)][slot]; });
    check_precision(frame, state);
    centre(state);
    add_to_group(args, frame, i, row.key, hash_key(row.key), state);
  }
}
