// Races finds unordered conflicting accesses to one block's shared memory.
#pragma once

#include <optional>
#include <vector>

#include "base.h"

namespace gpusim {

// A strong access is atomic or volatile. Two strong accesses never race.
enum class Access : u8 { read, strong_read, strong_write, write };

// Each word remembers who last touched it in each way, and when, by a clock that ticks at every
// synchronisation. The clock runs on from block to block, so nothing is cleared between them. What
// it reports is a race; it can miss one, since it keeps two readers of a word rather than all, and
// tracks fences by warp rather than by thread and flag.
class Races {
 public:
  // One aligned access by some lanes of a warp.
  struct Accesses {
    u32 warp;
    Mask lanes;
    Mask changing;  // a plain write that changes nothing may overlap another plain write
    u32 origin;
    const Row& offset;
    u32 size;
  };
  // The lane that races, and the earlier access.
  struct Conflict {
    int lane;
    u32 thread;
    Access access;
  };

  void start_block(u32 shared_bytes, u32 warps);
  std::optional<Conflict> access(const Accesses& accesses, Access kind);

  void sync_block() { barrier_ = tick(); }
  void sync_lanes(u32 warp, Mask lanes);
  // A barrier for some warps: each arrives, and then those that wait are ordered after them all.
  void arrive(u32 warp, u32 barrier) { warps_[warp].arrived[barrier] = tick(); }
  void sync_warps(u32 barrier, Mask arrived, Mask waiting);
  // What precedes a warp's fence is ordered before what follows another's later strong read.
  void release(u32 warp) { warps_[warp].released = tick(); }
  void acquire(u32 warp) { warps_[warp].acquired = now_; }

 private:
  using Time = u32;
  using Stamp = u32;  // a time above a thread's number
  static constexpr int kThreadBits = 10;

  struct Cell {
    Stamp recent[3][2];  // by Access: the latest, and one from another thread
    Stamp write;
    Time split;  // if within this block, the word is tracked in `bytes_`
  };
  // Each time says that the other party's earlier accesses are ordered before this warp's.
  struct WarpClock {
    Time released, acquired, all_lanes;
    Time arrived[16];
    Time warps[kLanes];
    Time lanes[kLanes][kLanes];
  };

  static u32 thread_of(Stamp stamp) { return stamp % (1 << kThreadBits); }
  Time tick();
  bool races(Stamp earlier, u32 thread) const;
  template <Access kind>
  std::optional<Conflict> check(const Accesses& accesses);
  template <Access kind>
  std::optional<Conflict> conflict(const Cell& cell, u32 thread, bool changes) const;
  void remember(Stamp (&recent)[2], u32 thread) const;

  std::vector<Cell> words_, bytes_;
  std::vector<WarpClock> warps_;
  Time now_ = 1, start_ = 1, barrier_ = 1;
};

}  // namespace gpusim
