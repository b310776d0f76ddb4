// Stepping a warp: choosing a path, branching, calling and returning.
#include <algorithm>

#include "machine/machine.h"

namespace gpusim {
namespace {

constexpr u32 kSpinPolls = 2;        // fruitless repeats of a strong read that count as spinning
constexpr u32 kLongestApart = 4096;  // steps after which a waiting path gets a turn regardless
constexpr u32 kLongestStray = 48;
constexpr u32 kDeepestCall = 1024;
constexpr size_t kMostStates = 64 * kLanes;  // beyond which a probe concludes that the warp works

}  // namespace

void Warp::start(Block& home, u32 number) {
  block = &home;
  grid = home.grid;
  index = number;
  const u64 threads = grid->launch.block.count() - number * kLanes;
  present = live = threads >= kLanes ? kAllLanes : (Mask{1} << threads) - 1;
  const Function& kernel = *grid->launch.kernel;
  stack_bytes = kernel.stack_bytes;
  local_.assign(size_t{stack_bytes} * kLanes, kPoison);
  for (auto& frame : frames_) frame->lanes = 0;
  paths_[0] = {kernel.code.data(), &push_frame(kernel, nullptr, nullptr, live), live};
  path_count_ = 1;
  stray_steps_ = steps_apart_ = polls_ = 0;
  last_polls_[0] = last_polls_[1] = 0;
  scheduled = false;
  grid->wake(*this);
}

Mask Warp::runnable_lanes() const {
  Mask lanes = 0;
  for (u32 i = 0; i < path_count_; i++) lanes |= paths_[i].wait == Wait::none ? paths_[i].lanes : 0;
  return lanes;
}

bool Warp::runnable() const { return runnable_lanes(); }

u32 Warp::run(u32 budget) {
  u32 spent = 0;
  while (spent < budget) {
    if (steps_apart_ > kLongestApart) let_stray(runnable_lanes());
    Path* path = choose();
    if (!path) break;
    if (polls_ >= kSpinPolls && path->pc->mark == Mark::loop_head) {
      // It waits for another thread, which may be a lane of this very warp.
      polls_ = 0;
      let_stray(runnable_lanes() & ~path->lanes);
      return spent + 1;
    }
    if (grid->probing && path->pc->mark == Mark::loop_head) remember_state(*path);
    const u32 steps = advance(*path, stray_steps_ ? stray_steps_ : budget - spent);
    stray_steps_ -= std::min(stray_steps_, steps);
    steps_apart_ = path_count_ > 1 ? steps_apart_ + steps : 0;
    spent += steps;
  }
  return spent;
}

Warp::Path* Warp::choose() {
  if (path_count_ == 1) {
    stray_steps_ = 0;
    return paths_[0].wait == Wait::none ? paths_ : nullptr;
  }
  Path* best = nullptr;
  u64 lowest = ~u64{0};
  for (Path* path = paths_; path < paths_ + path_count_; path++) {
    if (path->wait != Wait::none) continue;
    const bool strays = stray_steps_ && (path->lanes & stray_);
    const u64 key = strays ? 0 : u64{~path->frame->depth} << 32 | path->pc->rank;
    if (key < lowest) lowest = key, best = path;
  }
  if (!best) return nullptr;
  if (lowest) stray_steps_ = 0;
  // The best path is the first of its equals, or strays and is left alone, so removal spares it.
  for (Path* path = paths_ + path_count_ - 1; lowest && path > best; path--) {
    if (path->pc != best->pc || path->frame != best->frame || path->wait != Wait::none) continue;
    best->lanes |= path->lanes;
    remove(*path);
  }
  return best;
}

// The interpreter's inner loop. It returns whenever another path might deserve the turn.
u32 Warp::advance(Path& path, u32 budget) {
  frame_ = path.frame;
  rows_ = frame_->rows.data();
  const Instr *const code = frame_->function->code.data(), *pc = path.pc;
  const Mask lanes = path.lanes;
  const bool watchful = path_count_ > 1 || grid->probing;
  u32 steps = 0, statements = 0;
  Mask diverted = 0;
  do {
    const Instr& in = *pc;
    const Mask active = in.guard ? lanes & (row(in.guard).truth() ^ in.guard_flip) : lanes;
    steps++;
    statements += in.weight;
    if (!active) {
      pc++;
    } else if (in.flow == Flow::next) {
      in.exec(*this, in, active);
      pc++;
    } else if (in.flow == Flow::branch && active == lanes) {
      pc = code + in.target;
    } else {
      diverted = active;
      break;
    }
  } while (steps < budget && (pc->mark == Mark::none || !(watchful || polls_ >= kSpinPolls)));
  grid->counters.warp_instructions += statements;
  grid->counters.instructions += u64{statements} * std::popcount(lanes);
  path.pc = pc;
  if (diverted) control(path, *pc, diverted);
  return steps;
}

// Returns a path of just these lanes. The others stay in `path`.
Warp::Path& Warp::split(Path& path, Mask lanes) {
  if (lanes == path.lanes) return path;
  path.lanes &= ~lanes;
  return paths_[path_count_++] = {path.pc, path.frame, lanes, path.wait, path.barrier};
}

bool Warp::takes_chance() { return grid->random.below(100) < grid->launch.diverge; }

void Warp::let_stray(Mask candidates) {
  steps_apart_ = 0;
  if (!candidates) return;
  stray_ = Mask{1} << grid->random.lane_of(candidates);
  stray_steps_ = 2 + grid->random.below(kLongestStray);
}

// Calls go(part, key) for each set of lanes that share a key.
template <class Go>
void Warp::fan_out(Path& path, const Row& key, Go go) {
  for (Mask left = path.lanes; left;) {
    const u64 value = key[first_lane(left)];
    const Mask same = left & key.where([=](u64 v) { return v == value; });
    left &= ~same;
    go(split(path, same), value);
  }
}

void Warp::control(Path& whole, const Instr& in, Mask lanes) {
  const Mask before = whole.lanes;
  Path& path = split(whole, lanes);
  if (&path != &whole) whole.pc++;
  const Function& function = *frame_->function;
  switch (in.flow) {
    case Flow::branch:
      path.pc = &function.code[in.target];
      if (takes_chance()) let_stray(before);
      break;
    case Flow::table:
      fan_out(path, row(in.op[0]), [&](Path& part, u32 choice) {
        const std::vector<u32>& table = function.tables[in.target];
        if (choice >= table.size()) {
          fault(in, first_lane(part.lanes), CUDA_ERROR_INVALID_PC,
                format("branch to entry %u of a table of %zu", choice, table.size()));
        }
        part.pc = &function.code[table[choice]];
      });
      break;
    case Flow::call:
      fan_out(path, row(in.op[0]), [&](Path& part, u64 address) {
        const auto& functions = grid->launch.module->functions;
        if (address - kFunctionWindow >= functions.size()) {
          fault(in, first_lane(part.lanes), CUDA_ERROR_INVALID_PC,
                format("call to %#lx, which is no function", address));
        }
        call(part, functions[address - kFunctionWindow]);
      });
      break;
    case Flow::ret:
      return_to_caller(path);
      break;
    case Flow::exit:
      exit(path);
      break;
    case Flow::barrier:
      join_barrier(path);
      break;
    case Flow::collective:
      join_collective(path);
      break;
    case Flow::scatter:
      path.pc++;
      if (const Mask some = takes_chance() ? lanes & grid->random.next() : 0) {
        let_stray(split(path, some).lanes);
      }
      break;
    case Flow::next:
      break;
  }
}

Frame& Warp::push_frame(const Function& function, Frame* caller, const Instr* call, Mask lanes) {
  const auto unused =
      std::find_if(frames_.begin(), frames_.end(), [](auto& f) { return !f->lanes; });
  Frame& frame = unused != frames_.end() ? **unused : *frames_.emplace_back(new Frame);
  frame.function = &function;
  frame.caller = caller;
  frame.call = call;
  frame.depth = caller ? caller->depth + 1 : 0;
  frame.local_base = caller ? caller->local_base + caller->function->frame_bytes : 0;
  frame.lanes = lanes;
  if (frame.rows.size() < function.rows) frame.rows.resize(function.rows);
  std::memset(frame.rows.data(), kPoison, function.lasting_rows * sizeof(Row));
  frame.rows[0].fill(frame.local_base);
  return frame;
}

void Warp::call(Path& path, const Function& callee) {
  const Instr& in = *path.pc;
  Frame& caller = *path.frame;
  const Call& site = caller.function->calls[in.target];
  const auto same_size = [](Slot a, Slot b) { return a.size == b.size; };
  if (callee.is_kernel || callee.code.empty() ||
      !std::ranges::equal(site.args, callee.params, same_size) ||
      !std::ranges::equal(site.results, callee.results, same_size)) {
    fault(in, first_lane(path.lanes), CUDA_ERROR_ILLEGAL_INSTRUCTION,
          "the call does not match the parameters of " + callee.name);
  }
  Frame& frame = push_frame(callee, &caller, &in, path.lanes);
  if (frame.depth > kDeepestCall || frame.local_base + callee.frame_bytes > stack_bytes) {
    fault(in, first_lane(path.lanes), CUDA_ERROR_HARDWARE_STACK_ERROR, "stack overflow");
  }
  for (size_t i = 0; i < site.args.size(); i++) {
    for (int lane : Bits{path.lanes}) {
      std::memcpy(local(lane) + frame.local_base + callee.params[i].offset,
                  local(lane) + caller.local_base + site.args[i].offset, site.args[i].size);
    }
  }
  path.frame = &frame;
  path.pc = callee.code.data();
}

void Warp::return_to_caller(Path& path) {
  Frame &frame = *path.frame, &caller = *frame.caller;
  const Call& site = caller.function->calls[frame.call->target];
  for (size_t i = 0; i < site.results.size(); i++) {
    for (int lane : Bits{path.lanes}) {
      std::memcpy(local(lane) + caller.local_base + site.results[i].offset,
                  local(lane) + frame.local_base + frame.function->results[i].offset,
                  site.results[i].size);
    }
  }
  frame.lanes &= ~path.lanes;
  path.frame = &caller;
  path.pc = frame.call + 1;
}

void Warp::exit(Path& path) {
  live &= ~path.lanes;
  block->exited_threads += std::popcount(path.lanes);
  if (!live) block->live_warps &= ~(Mask{1} << index);
  remove(path);
  note_progress();
  complete_collectives();
  complete_barrier_arrival();
  block->complete_barriers();
}

void Warp::note_poll(u64 signature) {
  block->races.acquire(index);
  polls_ = signature == last_polls_[0] || signature == last_polls_[1] ? polls_ + 1 : 0;
  last_polls_[1] = std::exchange(last_polls_[0], signature);
}

void Warp::forget_states() {
  states_.clear();
  repeating_ = 0;
}

bool Warp::only_repeats() const { return !(runnable_lanes() & ~repeating_); }

// While memory stands still, a thread that comes back to the same place with the same registers
// will do so for ever.
void Warp::remember_state(const Path& path) {
  for (int lane : Bits{path.lanes}) {
    u64 state = reinterpret_cast<u64>(path.pc) + lane;
    for (const Frame* frame = path.frame; frame; frame = frame->caller) {
      for (u32 r = 0; r < frame->function->lasting_rows; r++) {
        state = mix(state) + frame->rows[r][lane];
      }
    }
    const auto place = std::lower_bound(states_.begin(), states_.end(), state);
    if (place != states_.end() && *place == state) {
      repeating_ |= Mask{1} << lane;
    } else {
      repeating_ &= ~(Mask{1} << lane);
      states_.insert(place, state);
      grid->new_states++;
    }
  }
  if (states_.size() > kMostStates) grid->probing = false;
}

void Warp::fault(const Instr& at, int lane, CUresult code, const std::string& what) const {
  const Launch& launch = grid->launch;
  fail(code, "kernel %s, PTX line %u, block %s, thread %s: %s\n    %s", launch.kernel->name.c_str(),
       at.line, block->position.text().c_str(), launch.block.unflatten(thread(lane)).text().c_str(),
       what.c_str(), launch.module->line_text(at.line).c_str());
}

}  // namespace gpusim
