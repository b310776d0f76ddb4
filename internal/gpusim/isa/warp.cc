// Instructions that involve other threads, and the special registers that place a thread.
#include <algorithm>

#include "isa/lanewise.h"

namespace gpusim {
namespace {

// Emits a collective whose operands are its results, its inputs and then the member mask.
void collective(Builder& b, Collective meaning, Type type, size_t inputs) {
  b.expect_args(inputs + 2);
  if (!meaning || !b.take("sync")) b.unknown();
  Instr instr;
  instr.flow = Flow::collective;
  instr.collective = meaning;
  for (size_t i = 0; i < inputs; i++) instr.op[2 + i] = b.source(1 + i, type);
  instr.op[5] = b.source(1 + inputs, kU32);
  instr.op[0] = b.result(0);
  if (!b.arg(0).second.empty()) instr.op[1] = b.result(b.arg(0).second);
  b.emit(instr);
}

enum Shuffle { up, down, butterfly, indexed };

template <Shuffle mode>
void shuffle(const Row* in, Mask group, Row& value, Row& in_range) {
  Row from, valid;
  for (s64 lane = 0; lane < kLanes; lane++) {
    const s64 operand = in[1][lane] & 31, clamp = in[2][lane] & 31, segment = in[2][lane] >> 8 & 31;
    const s64 bound = (lane & segment) | (clamp & ~segment);
    const s64 wanted = mode == up          ? lane - operand
                       : mode == down      ? lane + operand
                       : mode == butterfly ? lane ^ operand
                                           : (lane & segment) | (operand & ~segment);
    valid[lane] = mode == up ? wanted >= bound : wanted <= bound;
    from[lane] = valid[lane] ? wanted : lane;
  }
  Row offered;
  offered.fill(kPoisonWord);  // what a lane outside the mask gives is undefined
  offered.assign(in[0], group);
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; lane++) value[lane] = offered[from[lane]];
  in_range = valid;
}

void decode_shuffle(Builder& b) {
  constexpr Collective kModes[] = {nullptr, shuffle<up>, shuffle<down>, shuffle<butterfly>,
                                   shuffle<indexed>};
  if (!b.take("b32")) b.unknown();
  collective(b, kModes[1 + b.take_one({"up", "down", "bfly", "idx"})], kU32, 3);
}

enum Vote { all, any, uniform, ballot };

template <Vote mode>
void vote(const Row* in, Mask group, Row& value, Row&) {
  const Mask ayes = in[0].truth() & group;
  value.fill(mode == all       ? ayes == group
             : mode == any     ? ayes != 0
             : mode == uniform ? ayes == group || !ayes
                               : ayes);
}

void decode_vote(Builder& b) {
  constexpr Collective kModes[] = {nullptr, vote<all>, vote<any>, vote<uniform>, vote<ballot>};
  const int mode = b.take_one({"all", "any", "uni", "ballot"});
  if (!b.take(mode == ballot ? "b32" : "pred")) b.unknown();
  collective(b, kModes[1 + mode], kPred, 1);
}

template <class T, bool whole>
void match(const Row* in, Mask group, Row& value, Row& unanimous) {
  for (int lane : Bits{group}) {
    const T mine = in[0][lane];
    const Mask same = group & in[0].where([=](u64 v) { return T(v) == mine; });
    unanimous[lane] = same == group;
    value[lane] = whole && same != group ? 0 : same;
  }
}

void decode_match(Builder& b) {
  constexpr Collective kModes[2][2] = {{match<u32, false>, match<u64, false>},
                                       {match<u32, true>, match<u64, true>}};
  const int whole = b.take_one({"any", "all"}), wide = b.take_one({"b32", "b64"});
  if (whole < 0 || wide < 0) b.unknown();
  collective(b, kModes[whole][wide], kU64, 1);
}

template <class T, class F>
Collective reduction(F) {
  return [](const Row* in, Mask group, Row& value, Row&) {
    T total = in[0][first_lane(group)];
    for (int lane : Bits{group & (group - 1)}) total = F{}(total, T(in[0][lane]));
    value.fill(total);
  };
}

void decode_reduction(Builder& b) {
  if (b.module.target < 80) reject("redux needs sm_80");
  const int type = b.take_one({"s32", "u32", "b32"});
  const auto least = [](auto x, auto y) { return std::min(x, y); };
  const auto most = [](auto x, auto y) { return std::max(x, y); };
  const Collective modes[] = {nullptr,
                              reduction<u32>([](u32 x, u32 y) { return x + y; }),
                              type ? reduction<u32>(least) : reduction<s32>(least),
                              type ? reduction<u32>(most) : reduction<s32>(most),
                              reduction<u32>([](u32 x, u32 y) { return x & y; }),
                              reduction<u32>([](u32 x, u32 y) { return x | y; }),
                              reduction<u32>([](u32 x, u32 y) { return x ^ y; })};
  if (type < 0) b.unknown();
  collective(b, modes[1 + b.take_one({"add", "min", "max", "and", "or", "xor"})], kU32, 1);
}

void active_mask(Builder& b) {
  b.expect_args(1);
  if (!b.take("b32")) b.unknown();
  b.emit(Flow::scatter);  // nothing promises that a warp is converged here
  b.emit([](Warp& w, const Instr& in, Mask m) { produce(w, in, m, [=](int) { return m; }); },
         {b.result(0)});
}

void barrier(Builder& b) {
  Instr instr;
  if (b.take("warp")) {
    b.expect_args(1);
    if (!b.take("sync")) b.unknown();
    instr.flow = Flow::collective;
    instr.op[5] = b.source(0, kU32);
    return void(b.emit(instr));
  }
  b.take("cta");
  instr.flow = Flow::barrier;
  instr.aligned = b.take("aligned") || b.opcode() == "bar";
  const size_t reduces = b.take("red");
  const int kind = reduces ? b.take_one({"popc", "and", "or"}) : b.take_one({"sync", "arrive"});
  if (kind < 0 || (reduces && !b.take(kind ? "pred" : "u32"))) b.unknown();
  instr.barrier = BarrierKind(kind + 2 * reduces);
  const bool counted = b.arg_count() > 1 + 2 * reduces;
  b.expect_args(1 + 2 * reduces + counted);
  instr.op[1] = b.source(reduces, kU32);
  instr.op[2] = counted ? b.source(reduces + 1, kU32) : b.constant(0);
  if (reduces) instr.op[3] = b.source(b.arg_count() - 1, kPred), instr.op[0] = b.result(0);
  b.emit(instr);
}

constexpr Opcode kTable[] = {
    {"shfl", decode_shuffle},    {"vote", decode_vote},       {"match", decode_match},
    {"redux", decode_reduction}, {"activemask", active_mask}, {"bar", barrier},
    {"barrier", barrier},
};

template <class F>
constexpr Exec special(F) {
  return [](Warp& warp, const Instr& in, Mask lanes) {
    produce(warp, in, lanes, [&](int lane) { return F{}(warp, lane, in.immediate); });
  };
}

u32 thread_index(const Warp& warp, int lane, int axis) {
  const Dim3 block = warp.grid->launch.block;
  if (block.y == 1 && block.z == 1) return axis ? 0 : warp.thread(lane);
  return block.unflatten(warp.thread(lane))[axis];
}

// Time is counted in instructions: it only has to move forwards.
constexpr Exec kClock = special([](Warp& w, int, int) { return w.grid->counters.instructions; });

constexpr std::pair<std::string_view, Exec> kSpecials[] = {
    {"%tid.", special([](Warp& w, int lane, int axis) { return thread_index(w, lane, axis); })},
    {"%ntid.", special([](Warp& w, int, int axis) { return w.grid->launch.block[axis]; })},
    {"%ctaid.", special([](Warp& w, int, int axis) { return w.block->position[axis]; })},
    {"%nctaid.", special([](Warp& w, int, int axis) { return w.grid->launch.grid[axis]; })},
    {"%laneid", special([](Warp&, int lane, int) { return lane; })},
    {"%warpid", special([](Warp& w, int, int) { return w.index; })},
    {"%nwarpid", special([](Warp&, int, int) { return 32; })},
    {"%smid",
     special([](Warp& w, int, int) { return w.block->seat % w.grid->launch.multiprocessors; })},
    {"%nsmid", special([](Warp& w, int, int) { return w.grid->launch.multiprocessors; })},
    {"%lanemask_eq", special([](Warp&, int lane, int) { return 1u << lane; })},
    {"%lanemask_lt", special([](Warp&, int lane, int) { return (1u << lane) - 1; })},
    {"%lanemask_le", special([](Warp&, int lane, int) { return (2u << lane) - 1; })},
    {"%lanemask_ge", special([](Warp&, int lane, int) { return -(1u << lane); })},
    {"%lanemask_gt", special([](Warp&, int lane, int) { return -(2u << lane); })},
    {"%dynamic_smem_size",
     special([](Warp& w, int, int) { return w.grid->launch.dynamic_shared; })},
    {"%total_smem_size", special([](Warp& w, int, int) { return w.grid->shared_bytes(); })},
    {"%clock", kClock},
    {"%clock64", kClock},
    {"%globaltimer", kClock},
};

}  // namespace

const std::span<const Opcode> kWarpOps = kTable;

Operand special_register(Builder& b, std::string_view name) {
  const bool has_axis = name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z");
  for (const auto& [known, exec] : kSpecials) {
    if (known != name.substr(0, name.size() - has_axis)) continue;
    Instr& instr = b.emit(exec, {b.temporary()});
    instr.immediate = has_axis ? name.back() - 'x' : 0;
    return instr.op[0];
  }
  reject("unknown name", name);
}

}  // namespace gpusim
