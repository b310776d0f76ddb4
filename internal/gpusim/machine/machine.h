// A running kernel: a grid of blocks of warps, interleaved on one host thread.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "machine/memory.h"
#include "machine/races.h"
#include "machine/store_buffer.h"
#include "ptx/program.h"

namespace gpusim {

class Block;
class Grid;

struct Launch {
  std::shared_ptr<const Module> module;
  const Function* kernel;
  Dim3 grid, block;
  u32 dynamic_shared;
  std::vector<u8> params;
  u32 multiprocessors, seats;  // seats: blocks that are resident at once
  u64 seed;
  u32 diverge;        // per cent of the chances to run lanes out of step that are taken
  u64 watchdog;       // warp instructions without progress that count as a hang
  bool allow_exited;  // threads that have exited count as having reached a barrier or mask
  bool count_traffic;
};

struct Counters {
  struct Traffic {
    u64 bytes = 0, sectors = 0;
  };
  u64 instructions = 0, warp_instructions = 0;
  Traffic loads, stores;
  u64 global_atomics = 0, shared_atomics = 0, bank_conflicts = 0;
};

// Frame is one call of a function by some lanes of a warp. It is free when `lanes` is zero.
struct Frame {
  const Function* function;
  Frame* caller;
  const Instr* call;
  u32 depth, local_base;
  Mask lanes = 0;
  std::vector<Row> rows;
};

// Warp runs 32 threads as paths: sets of lanes at the same instruction of the same frame. It runs
// the deepest, lowest-ranked path, and merges paths that meet, so lanes reconverge. Now and then it
// lets one path stray ahead instead, as independent thread scheduling may.
class Warp {
 public:
  void start(Block& home, u32 number);
  // Runs about `budget` steps, or until no path can run. Returns how many it ran.
  u32 run(u32 budget);
  bool runnable() const;

  Row& row(Operand operand) const { return operand.in(rows_); }
  u32 thread(int lane) const { return index * kLanes + lane; }
  u8* local(int lane) { return local_.data() + lane * stack_bytes; }
  const Frame& frame() const { return *frame_; }

  // Memory accesses report here, so that spinning and hanging can be told from work.
  void note_progress();
  void note_poll(u64 signature);
  void note_work() { polls_ = 0; }

  [[noreturn]] void fault(const Instr& at, int lane, CUresult code, const std::string& what) const;
  // Reports where this warp is stuck, for a kernel that cannot go on.
  [[noreturn]] void fault_stuck(CUresult code, const char* why) const;

  // For the block's barriers.
  bool at_barrier() const { return paths_[0].wait == Wait::block; }
  void pass_barrier(u32 votes, u32 voters);

  // For the search for a hang: whether every lane that can run has come back to an earlier state.
  void forget_states();
  bool only_repeats() const;

  Block* block;
  Grid* grid;
  u32 index, stack_bytes;
  Mask present, live;
  bool scheduled;  // it is in the grid's ready list

 private:
  enum class Wait : u8 { none, lanes, barrier, block };  // `block`: the whole warp has arrived
  struct Path {
    const Instr* pc;
    Frame* frame;
    Mask lanes;
    Wait wait = Wait::none;
    u8 barrier = 0;
  };

  Path* choose();
  Mask runnable_lanes() const;
  u32 advance(Path& path, u32 budget);
  Path& split(Path& path, Mask lanes);
  void remove(Path& path) { path = paths_[--path_count_]; }
  void let_stray(Mask candidates);
  bool takes_chance();
  void control(Path& path, const Instr& in, Mask lanes);
  template <class Go>
  void fan_out(Path& path, const Row& key, Go go);
  Frame& push_frame(const Function& function, Frame* caller, const Instr* call, Mask lanes);
  void call(Path& path, const Function& callee);
  void return_to_caller(Path& path);
  void exit(Path& path);
  void remember_state(const Path& path);

  // In sync.cc.
  void join_collective(Path& path);
  void join_barrier(Path& path);
  void complete_collectives();
  void complete_collective(const Path& leader, Mask group);
  void complete_barrier_arrival();

  Row* rows_;
  Frame* frame_;
  Path paths_[kLanes];
  u32 path_count_;
  std::vector<std::unique_ptr<Frame>> frames_;
  std::vector<u8> local_;
  Row staged_[4];  // a collective's three inputs and its member mask, kept while lanes wait

  Mask stray_;
  u32 stray_steps_, steps_apart_;
  u64 last_polls_[2];
  u32 polls_;
  std::vector<u64> states_;
  Mask repeating_;
};

// Block is a seat on a multiprocessor, and the block of threads that occupies it. Seats are reused
// from launch to launch for their buffers.
class Block {
 public:
  void start(Grid& home, u64 number);
  void arrive(Warp& warp, const Instr& at, u32 number, u32 threads, u32 votes);
  void complete_barriers();
  void check_deadlock() const;

  Grid* grid;
  u32 seat;
  Dim3 position;
  std::vector<std::unique_ptr<Warp>> warps;  // only the first `warp_count` are in use
  u32 warp_count;
  Mask live_warps;
  u32 exited_threads;
  std::vector<u8> shared;
  Races races;
  StoreBuffer stores;

 private:
  struct Barrier {
    const Instr* first = nullptr;
    u32 threads = 0;  // 0 for the whole block
    Mask arrived = 0, waiting = 0;
    u32 votes = 0, voters = 0;
  };
  std::array<Barrier, 16> barriers_;
  Mask barriers_in_use_;
};

using SeatPool = std::vector<std::unique_ptr<Block>>;

class Grid {
 public:
  Grid(Launch launch, Memory& memory, SeatPool& pool);
  ~Grid();

  // Runs for a few milliseconds and says whether the kernel has finished. Throws on a fault.
  bool run_slice();
  void wake(Warp& warp);
  u32 shared_bytes() const { return dynamic_shared_offset() + launch.dynamic_shared; }
  u32 dynamic_shared_offset() const { return align_up(launch.kernel->shared_bytes, 16); }

  Launch launch;
  Memory& memory;
  Random random;
  Counters counters;
  bool progressed = false;  // memory changed or a thread exited during this slice
  // While probing, warps record their lanes' states at loop heads and count the new ones.
  bool probing = false;
  u64 new_states = 0;

 private:
  void seat_next_block(Block& seat);
  void watch_for_hang(u64 steps);

  SeatPool& pool_;
  SeatPool seats_;
  std::vector<Warp*> ready_;
  u64 started_ = 0, next_block_, block_stride_;
  u64 stalled_steps_ = 0, next_probe_ = 0;
};

inline void Warp::note_progress() {
  grid->progressed = true;
  grid->probing = false;
  polls_ = 0;
}

}  // namespace gpusim
