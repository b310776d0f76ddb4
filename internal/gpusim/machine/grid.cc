// Seating blocks, interleaving warps, and noticing a kernel that will never end.
#include <algorithm>
#include <numeric>

#include "machine/machine.h"

namespace gpusim {
namespace {

constexpr u64 kSliceSteps = 1 << 17;
constexpr u64 kFirstProbeSteps = 8 * kSliceSteps;  // a scan of a million rows seldom gets this far

}  // namespace

void Block::start(Grid& home, u64 number) {
  grid = &home;
  position = home.launch.grid.unflatten(number);
  warp_count = (home.launch.block.count() + kLanes - 1) / kLanes;
  live_warps = (u64{1} << warp_count) - 1;
  exited_threads = barriers_in_use_ = 0;
  shared.assign(home.shared_bytes(), kPoison);
  races.start_block(shared.size(), warp_count);
  while (warps.size() < warp_count) warps.push_back(std::make_unique<Warp>());
  for (u32 i = 0; i < warp_count; i++) warps[i]->start(*this, i);
}

Grid::Grid(Launch what, Memory& memory, SeatPool& pool)
    : launch(std::move(what)), memory(memory), random(launch.seed), pool_(pool) {
  // A stride that is coprime to the number of blocks visits each once, in a scattered order.
  const u64 blocks = launch.grid.count();
  next_block_ = random.below(blocks);
  do block_stride_ = 1 + random.below(blocks);
  while (std::gcd(block_stride_, blocks) != 1);
  while (seats_.size() < std::min<u64>(blocks, launch.seats)) {
    if (pool.empty()) pool.push_back(std::make_unique<Block>());
    Block& seat = *seats_.emplace_back(std::move(pool.back()));
    pool.pop_back();
    seat.seat = seats_.size() - 1;
    seat_next_block(seat);
  }
}

Grid::~Grid() {
  for (; !seats_.empty(); seats_.pop_back()) {
    seats_.back()->stores.discard();
    pool_.push_back(std::move(seats_.back()));
  }
}

void Grid::seat_next_block(Block& seat) {
  seat.stores.end_block();
  if (started_ == launch.grid.count()) return;
  started_++;
  next_block_ = (next_block_ + block_stride_) % launch.grid.count();
  seat.start(*this, next_block_);
}

void Grid::wake(Warp& warp) {
  if (!std::exchange(warp.scheduled, true)) ready_.push_back(&warp);
}

bool Grid::run_slice() {
  u64 steps = 0;
  while (!ready_.empty() && steps < kSliceSteps) {
    const size_t pick = random.below(ready_.size());
    Warp& warp = *ready_[pick];
    // Turns of every scale: short ones split a read from its write, long ones let a warp race
    // ahead.
    steps += warp.run(1 + random.below(2 << random.below(11)));
    if (warp.runnable()) continue;
    warp.scheduled = false;
    ready_[pick] = ready_.back();
    ready_.pop_back();
    if (warp.block->live_warps) {
      warp.block->check_deadlock();
    } else {
      seat_next_block(*warp.block);
    }
  }
  if (!ready_.empty()) {
    watch_for_hang(steps);
    return false;
  }
  for (const auto& seat : seats_) seat->stores.end_kernel(memory);
  return true;
}

// After some slices with no progress, probes for threads that only go round in circles. A probe is
// slow and gives up on a warp that keeps reaching new states, so each waits twice as long as the
// last.
void Grid::watch_for_hang(u64 steps) {
  if (std::exchange(progressed, false)) {
    stalled_steps_ = next_probe_ = 0;
    return;
  }
  stalled_steps_ += steps;
  if (probing && !new_states && std::ranges::all_of(ready_, &Warp::only_repeats)) {
    ready_[0]->fault_stuck(CUDA_ERROR_LAUNCH_TIMEOUT,
                           "deadlock: every thread that can run waits for a change that no "
                           "resident thread will make or publish");
  }
  if (launch.watchdog && stalled_steps_ > launch.watchdog) {
    ready_[0]->fault_stuck(CUDA_ERROR_LAUNCH_TIMEOUT,
                           "probable deadlock: no write or exit within GPUSIM_WATCHDOG steps");
  }
  new_states = 0;
  if (probing || stalled_steps_ < std::max(next_probe_, kFirstProbeSteps)) return;
  probing = true;
  next_probe_ = 2 * stalled_steps_;
  for (const auto& seat : seats_) {
    for (const auto& warp : seat->warps) warp->forget_states();
  }
}

}  // namespace gpusim
