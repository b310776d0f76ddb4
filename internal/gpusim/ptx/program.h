// A loaded module: functions as arrays of pre-decoded instructions.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "base.h"

namespace gpusim {

class Memory;
class Warp;
struct Function;
struct Instr;

enum class Space : u8 { generic, global, constant, shared, local, param };

// Where each space lies among generic addresses. All are below 2^47, as on a real card, and away
// from where Linux maps a process.
constexpr u64 kGlobalWindow = 0x1000'0000'0000;
constexpr u64 kSharedWindow = 0x5100'0000'0000;
constexpr u64 kLocalWindow = 0x5200'0000'0000;
constexpr u64 kParamWindow = 0x5300'0000'0000;
constexpr u64 kFunctionWindow = 0x5400'0000'0000;

constexpr u64 window_of(Space space) {
  return space == Space::shared  ? kSharedWindow
         : space == Space::local ? kLocalWindow
         : space == Space::param ? kParamWindow
                                 : 0;
}

// A shared address is a variable's number above an offset, so that running off one array is a fault
// rather than a write to its neighbour. Number 0 is no variable.
constexpr int kSharedOffsetBits = 20;
constexpr u32 kDynamicShared = 1;
// The bytes of shared memory that a block may have. Only dynamic memory can opt for more.
constexpr u32 kDefaultSharedLimit = 48 << 10;

// Operand is a register of the running frame or a row of constants.
class Operand {
 public:
  Operand() = default;
  explicit Operand(u32 index) : bits_(u64{index} * sizeof(Row) | 1) {}
  explicit Operand(const Row* constants) : bits_(reinterpret_cast<uintptr_t>(constants)) {}

  explicit operator bool() const { return bits_; }
  bool is_register() const { return bits_ & 1; }
  u32 index() const { return bits_ / sizeof(Row); }
  Row& in(Row* frame) const {
    return *reinterpret_cast<Row*>(bits_ + (-(bits_ & 1) & (uintptr_t(frame) - 1)));
  }

 private:
  uintptr_t bits_ = 0;
};

using Exec = void (*)(Warp&, const Instr&, Mask);
using Combine = u64 (*)(u64 old, u64 b, u64 c);
// Collective computes a value and a predicate for each lane of a group from three input rows.
using Collective = void (*)(const Row* in, Mask group, Row& value, Row& predicate);

// Flow says who runs an instruction: its `exec` for `next`, and the warp itself for the rest.
enum class Flow : u8 { next, branch, table, call, ret, exit, barrier, collective, scatter };
enum class Mark : u8 { none, leader, loop_head };
enum class BarrierKind : u8 { sync, arrive, count, all, any };

// Instr is one step of a warp. A PTX statement becomes one or a few.
struct Instr {
  Exec exec = nullptr;
  Operand guard;
  Mask guard_flip = 0;  // all ones for @!p
  Flow flow = Flow::next;
  Mark mark = Mark::none;
  u8 weight = 0;  // 1 on the first step of a statement, for counting
  Operand op[6];  // results, then inputs; memory accesses put the address first
  s64 immediate = 0;
  u32 target = 0;  // index into the function's code, tables or calls
  u32 rank = 0;    // diverged lanes run lowest rank first
  u32 line = 0;

  // Memory accesses.
  Space space = Space::generic;
  u8 size = 0, count = 1;  // bytes in an element, and elements
  bool narrow = false;     // the address register has 32 bits
  bool strong = false;     // volatile, relaxed, acquire or release

  // Barriers.
  BarrierKind barrier = BarrierKind::sync;
  bool aligned = false;

  union {
    Exec inner = nullptr;  // what runs under a rounding mode
    Combine combine;
    Collective collective;
  };
};

// Slot is a range of a kernel's parameter buffer, of a frame's local memory, or of shared memory.
struct Slot {
  u32 offset = 0, size = 0;
};

struct Call {
  const Function* callee;  // null when op[0] holds its address
  std::vector<Slot> args, results;
};

struct Function {
  std::string name;
  u32 line = 0;
  u64 address = 0;
  bool is_kernel = false;
  std::vector<Slot> params, results;
  u32 param_bytes = 0, param_align = 1;

  std::vector<Instr> code;  // empty for a mere declaration
  std::vector<std::vector<u32>> tables;
  std::vector<Call> calls;
  u32 rows = 0;          // registers in a frame; row 0 holds the frame's local address
  u32 lasting_rows = 0;  // the leading rows, which live across basic blocks
  u32 frame_bytes = 0;
  std::vector<u32> shared_used;

  // Kernels only. These cover every function that the kernel can reach.
  u32 max_threads = 1024;
  Dim3 required_block{0, 0, 0};
  std::vector<Slot> shared;  // by variable number
  u32 shared_bytes = 0, stack_bytes = 0;
};

struct Module {
  struct Variable {
    u64 address, size;
  };
  struct SharedVariable {
    u32 size, align;
  };

  u32 version = 0, target = 0;  // PTX 8.8 is 88, sm_80 is 80
  std::string text;
  std::deque<Function> functions;
  std::map<u64, Row> constants;
  std::map<std::string, Variable, std::less<>> variables;
  std::vector<SharedVariable> shared{{0, 1}, {0, 16}};

  // The source of a line, for messages.
  std::string line_text(u32 line) const;
};

// Decodes PTX, or throws CUDA_ERROR_INVALID_PTX. Variables are allocated with the module as their
// owner; the caller frees them, even after a failure.
void parse(Module& module, Memory& memory);

// Sets every instruction's mark and rank.
void rank_code(Function& function);

// Lays out a kernel's shared memory and stack.
void link_kernel(const Module& module, Function& kernel);

}  // namespace gpusim
