// Loads, stores, atomics, fences and address conversions.
#include <algorithm>
#include <cmath>

#include "isa/lanewise.h"
#include "machine/access.h"

namespace gpusim {
namespace {

void fence_block(Warp& warp, const Instr&, Mask) { warp.block->races.release(warp.index); }

void fence_device(Warp& warp, const Instr& in, Mask lanes) {
  fence_block(warp, in, lanes);
  if (warp.block->stores.empty()) return;
  warp.block->stores.fence(warp.grid->memory);
  warp.note_progress();
}

Exec take_scope(Builder& b) {
  return b.take_one({"cta", "gpu", "sys", "gl"}) == 0 ? fence_block : fence_device;
}

void fence(Builder& b) {
  b.expect_args(0);
  const bool releases = b.take_one({"acquire", "sc", "acq_rel", "release"}) != 0;
  const Exec exec = take_scope(b);
  if (releases) b.emit(exec, {});
}

// Takes the ordering, emits the fence that a release implies, and says if the access is strong.
bool take_ordering(Builder& b) {
  const int order = b.take_one({"release", "acq_rel", "acquire", "relaxed", "volatile"});
  const Exec scope = take_scope(b);
  if (order == 0 || order == 1) b.emit(scope, {});
  return order >= 0;
}

// The part that loads and stores share. Returns the elements, which are halves for .b128.
std::vector<Arg> begin_access(Builder& b, Instr& instr, Type type, size_t address, size_t data) {
  b.expect_args(b.take("L2::cache_hint") ? 3 : 2);
  instr.space = b.take_space();
  instr.strong = take_ordering(b);
  // ld.cv reads afresh each time; the other hints change nothing that a program can see.
  instr.strong |= b.take("cv");
  while (b.take_one({"weak", "nc", "ca", "cg", "cs", "lu", "wb", "wt", "L1::evict_normal",
                     "L1::evict_unchanged", "L1::evict_first", "L1::evict_last", "L1::no_allocate",
                     "L2::64B", "L2::128B", "L2::256B"}) >= 0) {
  }
  // Code that counts on a warp's lanes running in step is written with volatile shared memory.
  if (instr.strong && instr.space == Space::shared) b.emit(Flow::scatter);
  instr.count = 1 << (1 + b.take_one({"v2", "v4"}));
  std::vector<Arg> items =
      b.arg(data).kind == Arg::list ? b.arg(data).items : std::vector{b.arg(data)};
  if (type == kPred || items.size() != instr.count || (type.bits == 128 && instr.count > 1)) {
    b.unknown();
  }
  if (type.bits == 128) items.push_back(items[instr.count++ - 1]);
  instr.size = std::min(type.bits / 8, 8);
  b.address(instr, b.arg(address));
  return items;
}

template <class T>
void load_parameter(Warp& warp, const Instr& in, Mask lanes) {
  const u64 value = read_as<T>(&warp.grid->launch.params[in.immediate]);
  produce(warp, in, lanes, [=](int) { return value; });
}

void load(Builder& b) {
  const Type type = b.take_type();
  Instr instr;
  const std::vector<Arg> items = begin_access(b, instr, type, 1, 0);
  for (size_t i = 0; i < items.size(); i++) {
    instr.op[1 + i] = b.result(items[i].text, type.bits == 128 && i);
  }
  instr.exec = load_exec(instr.size, type.kind == 's');
  // A word of a named kernel parameter is the same for every thread and can be checked here.
  const Symbol* param = b.find(b.arg(1).text);
  if (param && param->space == Space::param && instr.count == 1 && instr.immediate >= 0 &&
      u64(instr.immediate) + instr.size <= param->size &&
      (param->value + instr.immediate) % instr.size == 0 && (instr.size == 8 || is<u32>(type))) {
    b.emit(instr.size == 8 ? load_parameter<u64> : load_parameter<u32>, {instr.op[1]}).immediate =
        param->value + instr.immediate;
  } else {
    b.emit(instr);
  }
}

void store(Builder& b) {
  const Type type = b.take_type();
  Instr instr;
  const std::vector<Arg> items = begin_access(b, instr, type, 0, 1);
  for (size_t i = 0; i < items.size(); i++) {
    instr.op[1 + i] = b.source(items[i], type, type.bits == 128 && i);
  }
  instr.exec = store_exec(instr.size);
  b.emit(instr);
}

Instr slot_access(Slot slot, Exec exec, Operand value) {
  Instr instr;
  instr.exec = exec;
  instr.space = Space::local;
  instr.size = slot.size;
  instr.immediate = slot.offset;
  instr.op[0] = Operand(0u);
  instr.op[1] = value;
  return instr;
}

template <class... T, class F>
Combine combiner(Types<T...>, Type type, F) {
  Combine found = nullptr;
  ((is<T>(type) && (found =
                        [](u64 old, u64 x, u64 y) {
                          return to_bits(F{}(from_bits<T>(old), from_bits<T>(x), from_bits<T>(y)));
                        })) ||
   ...);
  return found;
}

Combine take_combiner(Builder& b, Type type, Space space) {
  constexpr Types<u32> kU32Only;
  if (b.take("add")) {
    if (type == kF32 && space != Space::shared) {  // global memory's adder flushes subnormals
      return combiner(Types<float>{}, type, [](float old, float x, float) {
        const auto flush = [](float v) { return std::isnormal(v) || std::isinf(v) ? v : v * 0; };
        return flush(flush(old) + flush(x));
      });
    }
    return combiner(Types<u32, u64, float, double>{},
                    type.kind == 's' ? Type{'u', type.bits} : type,
                    [](auto old, auto x, auto) { return old + x; });
  }
  if (b.take("min"))
    return combiner(kWords, type, [](auto old, auto x, auto) { return std::min(old, x); });
  if (b.take("max"))
    return combiner(kWords, type, [](auto old, auto x, auto) { return std::max(old, x); });
  if (b.take("and")) return combiner(kWords, type, [](u64 old, u64 x, u64) { return old & x; });
  if (b.take("or")) return combiner(kWords, type, [](u64 old, u64 x, u64) { return old | x; });
  if (b.take("xor")) return combiner(kWords, type, [](u64 old, u64 x, u64) { return old ^ x; });
  if (b.take("exch")) return combiner(kWords, type, [](u64, u64 x, u64) { return x; });
  if (b.take("inc")) {
    return combiner(kU32Only, type, [](u32 old, u32 x, u32) { return old >= x ? 0 : old + 1; });
  }
  if (b.take("dec")) {
    return combiner(kU32Only, type,
                    [](u32 old, u32 x, u32) { return !old || old > x ? x : old - 1; });
  }
  return nullptr;
}

void atomic(Builder& b) {
  const Type type = b.take_type();
  const size_t address = b.opcode() == "atom";
  const bool swaps = address && b.take("cas");
  b.expect_args(address + 2 + swaps + b.take("L2::cache_hint"));
  Instr instr;
  instr.space = b.take_space();
  instr.combine = swaps ? combiner(Types<u16, u32, u64>{}, type,
                                   [](u64 old, u64 x, u64 y) { return old == x ? y : old; })
                        : take_combiner(b, type, instr.space);
  if (!instr.combine) b.unknown();
  take_ordering(b);
  instr.size = type.bits / 8;
  instr.exec = atomic_exec(instr.size);
  b.address(instr, b.arg(address));
  instr.op[1] = address ? b.result(0) : b.temporary();
  instr.op[2] = b.source(address + 1, type);
  instr.op[3] = swaps ? b.source(address + 2, type) : instr.op[2];
  b.emit(instr);
}

void convert_address(Builder& b) {
  b.expect_args(2);
  const bool from_generic = b.take("to");
  const Space space = b.take_space();
  if (space == Space::generic || !b.take("u64")) b.unknown();
  const u64 window = window_of(space);
  b.emit(add_form().exec,
         {b.result(0), b.source(1, kU64), b.constant(from_generic ? -window : window)});
}

void is_in_space(Builder& b) {
  b.expect_args(2);
  const Space space = b.take_space();
  if (space == Space::generic || space == Space::constant) b.unknown();
  const Form form = lift<sparse>([](u64 address, u64 window) {
    const bool windowed = address >= kSharedWindow && address < kFunctionWindow;
    return (windowed ? address >> 32 << 32 : 0) == window;
  });
  b.emit(form.exec, {b.result(0), b.source(1, kU64), b.constant(window_of(space))});
}

void prefetch(Builder& b) {
  b.take_space();
  b.take_one({"L1", "L2", "L2::evict_last", "L2::evict_normal"});
}

constexpr Opcode kTable[] = {
    {"ld", load},
    {"ldu", load},
    {"st", store},
    {"atom", atomic},
    {"red", atomic},
    {"membar", fence},
    {"fence", fence},
    {"cvta", convert_address},
    {"isspacep", is_in_space},
    {"prefetch", prefetch},
    {"prefetchu", prefetch},
};

}  // namespace

const std::span<const Opcode> kMemoryOps = kTable;

void load_slot(Builder& b, Operand to, Slot slot) {
  if (slot.size > 8) reject("a register parameter is too wide");
  b.emit(slot_access(slot, load_exec(slot.size, false), to));
}

void store_slot(Builder& b, Operand from, Slot slot) {
  if (slot.size > 8) reject("a register parameter is too wide");
  b.emit(slot_access(slot, store_exec(slot.size), from));
}

}  // namespace gpusim
