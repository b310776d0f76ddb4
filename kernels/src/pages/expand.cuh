// Snappy and LZ4, with the whole GPU at work on even one page.
//
// Either format is a chain of elements, each of which says where the next one starts, and may copy
// what earlier ones have made. Neither dependency is followed in turn:
//
//  1. `measure` parses every byte as if an element began there. By doubling, it finds where the
//  chain
//     from each byte leaves its tile of the input.
//  2. `walk` follows the true chain, a tile at a step.
//  3. `link` notes the source of each byte of the output: a byte of the input, or an earlier one.
//  4. `resolve` follows the sources back to the input, and shortens the way for others as it goes.
//
// Every step goes forwards in the input or backwards in the output, so no damage can make a loop.

constexpr u32 kTileSteps = kTileBytes / kBlockThreads;
constexpr u32 kBroken = 1u << 30;  // beyond any size
constexpr u32 kInInput = 1u << 31;

// A literal and then a copy, either of which may be empty.
struct Element {
  u32 next, literal_at, literal, copy, offset;
};

// Adds the bytes that follow an LZ4 length of 15. One of over a mebibyte is left to the host, since
// each byte of a run of them would read the rest.
DS_FN u32 lz4_length(u32 length, Bytes& in) {
  for (bool more = length == 15; more && !in.failed;) {
    const u32 byte = in.number(1);
    length += byte, more = byte == 255, in.failed |= length > 1u << 20;
  }
  return length;
}

DS_FN Element parse(const Args& args, const Block& block, u32 at) {
  Bytes in = {args.in + block.in + at, u32(block.in_size - at), false};
  Element e = {};
  const u32 tag = in.number(1), kind = tag % 4, upper = tag / 4;
  const auto take_literal = [&](u64 size) {
    e.literal_at = block.in_size - in.left, e.literal = in.take(size).left;
  };
  if (block.codec == Codec::kLz4) {
    take_literal(lz4_length(tag / 16, in));
    if (in.left > 0 || tag % 16 != 0) {  // the last element has no copy
      e.offset = in.number(2), e.copy = 4 + lz4_length(tag % 16, in);
      in.failed |= in.left == 0;
    }
  } else if (kind == 0) {
    take_literal(1 + (upper < 60 ? upper : in.number(upper - 59)));
  } else if (kind == 1) {
    e.copy = 4 + upper % 8, e.offset = tag / 32 << 8 | in.number(1);
  } else {
    e.copy = 1 + upper, e.offset = in.number(kind == 2 ? 2 : 4);
  }
  e.next = in.failed ? kBroken : block.in_size - in.left;
  return e;
}

// Returns the last of some ascending numbers that is at most a value, as the first is.
template <class Number>
DS_FN u32 last_within(u32 count, u64 value, Number number) {
  u32 found = 0;
  for (; count > 1; count -= count / 2) {
    if (number(found + count / 2) <= value) found += count / 2;
  }
  return found;
}

// Calls visit(tile, its block, its first byte, its end) in all the threads of one block of them.
template <class Visit>
DS_FN void for_tiles(const Args& args, Visit visit) {
  for (u32 tile = blockIdx.x; tile < args.tile_count; tile += gridDim.x) {
    const auto first_tile = [&](u32 i) { return args.blocks[i].first_tile; };
    const Block block = args.blocks[last_within(args.block_count, tile, first_tile)];
    const u32 begin = (tile - block.first_tile) * kTileBytes;
    visit(tile, block, begin, lesser(begin + kTileBytes, u32(block.in_size)));
  }
}

DS_FN Hop then(Hop a, Hop b) { return {b.to, lesser(a.made + b.made, kBroken)}; }

DS_KERNEL(measure) {
  __shared__ Hop shared[kTileBytes];
  for_tiles(args, [&](u32 tile, const Block& block, u32 begin, u32 end) {
    if (block.codec == Codec::kStored) return;
    Hop hops[kTileSteps];
    unrolled<kTileSteps>(DS_EACH(step) {
      const u32 at = begin + DS_INDEX(step) * kBlockThreads + threadIdx.x;
      const Element e = at < end ? parse(args, block, at) : Element{kBroken};
      hops[DS_INDEX(step)] = {e.next, e.literal + e.copy};
    });
    for (bool inside = true; inside; inside = __syncthreads_or(inside)) {
      unrolled<kTileSteps>(DS_EACH(step) {
        shared[DS_INDEX(step) * kBlockThreads + threadIdx.x] = hops[DS_INDEX(step)];
      });
      __syncthreads();
      inside = false;
      unrolled<kTileSteps>(DS_EACH(step) {
        Hop& hop = hops[DS_INDEX(step)];
        if (hop.to < end) hop = then(hop, shared[hop.to - begin]);
        inside |= hop.to < end;
      });
    }
    unrolled<kTileSteps>(DS_EACH(step) {
      args.exits[u64(tile) * kTileBytes + DS_INDEX(step) * kBlockThreads + threadIdx.x] =
          hops[DS_INDEX(step)];
    });
  });
}

DS_KERNEL(walk) {
  if (threadIdx.x != 0) return;
  for (u32 i = blockIdx.x; i < args.block_count; i += gridDim.x) {
    const Block block = args.blocks[i];
    if (block.codec == Codec::kStored) continue;
    Hop chain = {0, 0};
    for (u32 tile = 0; tile * kTileBytes < block.in_size; ++tile) {
      args.entries[block.first_tile + tile] = chain;
      if (chain.to < lesser((tile + 1) * kTileBytes, u32(block.in_size))) {
        chain = then(chain, args.exits[block.first_tile * kTileBytes + chain.to]);
      }
    }
    if (chain.to != block.in_size || chain.made != block.out_size)
      fetch_max(&args.status->walked, 1);
  }
}

DS_KERNEL(link) {
  constexpr u32 kMost = kTileBytes / 2 + 1;  // only LZ4's last element is a single byte
  __shared__ u32 starts[kMost + 1], literal_ats[kMost], literals[kMost], offsets[kMost], count;
  if (args.status->walked) return;
  for_tiles(args, [&](u32 tile, const Block& block, u32 begin, u32 end) {
    u32* sources = args.sources + block.out;
    if (block.codec == Codec::kStored) {
      for (u32 at = begin + threadIdx.x; at < end; at += kBlockThreads) {
        sources[at] = kInInput | (block.in + at);
      }
      return;
    }
    if (threadIdx.x == 0) {
      Hop chain = args.entries[tile];
      u32 n = 0;
      for (; chain.to < end; ++n) {
        const Element e = parse(args, block, chain.to);
        if (e.copy > 0 && e.offset - 1 >= chain.made + e.literal) {
          fetch_max(&args.status->linked, 1);
          break;
        }
        starts[n] = chain.made, literal_ats[n] = e.literal_at;
        literals[n] = e.literal, offsets[n] = e.offset;
        chain = then(chain, {e.next, e.literal + e.copy});
      }
      starts[n] = chain.made, count = n;
    }
    __syncthreads();
    for (u32 at = starts[0] + threadIdx.x; at < starts[count]; at += kBlockThreads) {
      const u32 i = last_within(count, at, [&](u32 i) { return starts[i]; });
      const u32 copy_start = starts[i] + literals[i];
      sources[at] = at < copy_start
                        ? kInInput | (block.in + literal_ats[i] + at - starts[i])
                        : block.out + copy_start - offsets[i] + (at - copy_start) % offsets[i];
    }
    __syncthreads();
  });
}

// Threads change sources while others follow them. Any value that one has had leads to the same
// byte.
DS_KERNEL(resolve) {
  if (args.status->walked || args.status->linked) return;
  volatile u32* sources = args.sources;
  for (u64 at = thread_index(); at < args.out_size; at += thread_count()) {
    u32 source = sources[at];
    while (source < kInInput) sources[at] = source = sources[source];
    args.out[at] = load(args.in + (source - kInInput));
  }
}
