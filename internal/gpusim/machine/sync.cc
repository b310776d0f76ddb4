// Threads waiting for each other: warp collectives and block barriers.
#include "machine/machine.h"

namespace gpusim {

// A collective's operands are: value, predicate, three inputs, member mask. Lanes may reach it from
// different instructions, so each leaves its inputs in `staged_` and waits for the other members.
void Warp::join_collective(Path& path) {
  const Instr& in = *path.pc;
  for (int i = 0; i < 4; i++) {
    if (in.op[2 + i]) staged_[i].assign(row(in.op[2 + i]), path.lanes);
  }
  u64 included = 0;
  for (u64 i = 0; i < kLanes; i++) included |= (staged_[3][i] >> i & 1) << i;
  if (const Mask left_out = path.lanes & ~included) {
    const int lane = first_lane(left_out);
    fault(in, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
          format("the warp mask 0x%08x leaves out the calling lane", Mask(staged_[3][lane])));
  }
  path.wait = Wait::lanes;
  complete_collectives();
}

void Warp::complete_collectives() {
  for (u32 i = 0; i < path_count_; i++) {
    if (paths_[i].wait != Wait::lanes) continue;
    const Path leader = paths_[i];
    Mask waiting = 0;
    for (u32 j = 0; j < path_count_; j++) {
      const Path& other = paths_[j];
      if (other.wait == Wait::lanes && other.pc->collective == leader.pc->collective) {
        waiting |= other.lanes;
      }
    }
    for (Mask left = leader.lanes; left;) {
      const int lane = first_lane(left);
      const Mask members = staged_[3][lane];
      const Mask group = waiting & staged_[3].where([=](u64 m) { return Mask(m) == members; });
      left &= ~group;
      if (const Mask gone = members & present & ~live; gone && !grid->launch.allow_exited) {
        fault(*leader.pc, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
              format("the warp mask 0x%08x names lanes 0x%08x, which exited without reaching it",
                     members, gone));
      }
      if (group == (members & live)) complete_collective(leader, group);
    }
  }
}

void Warp::complete_collective(const Path& leader, Mask group) {
  Row value, predicate;
  if (leader.pc->collective) {
    leader.pc->collective(staged_, group, value, predicate);
  } else {  // bar.warp.sync, the only collective that orders memory
    block->races.sync_lanes(index, group | (group == live ? ~live : 0));
  }
  for (u32 i = 0, count = path_count_; i < count; i++) {
    if (!(paths_[i].lanes & group)) continue;
    Path& path = split(paths_[i], paths_[i].lanes & group);
    const Instr& in = *path.pc++;
    if (in.op[0]) in.op[0].in(path.frame->rows.data()).assign(value, path.lanes);
    if (in.op[1]) in.op[1].in(path.frame->rows.data()).assign(predicate, path.lanes);
    path.wait = Wait::none;
  }
}

// A barrier's operands are: result, number, thread count, vote.
void Warp::join_barrier(Path& path) {
  const Instr& in = *path.pc;
  const int lane = first_lane(path.lanes);
  const u32 number = row(in.op[1])[lane], threads = row(in.op[2])[lane];
  if (number > 15 || threads % kLanes) {
    fault(in, lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
          format("there is no barrier %u for %u threads", number, threads));
  }
  path.wait = Wait::barrier;
  path.barrier = number;
  complete_barrier_arrival();
}

// Tells the block once every live lane is at the same barrier.
void Warp::complete_barrier_arrival() {
  if (!path_count_) return;
  const Path first = paths_[0];
  u32 votes = 0;
  for (u32 i = 0; i < path_count_; i++) {
    if (paths_[i].wait != Wait::barrier || paths_[i].barrier != first.barrier) return;
  }
  for (u32 i = 0; i < path_count_; i++) {
    Path& path = paths_[i];
    if (path.pc != first.pc && path.pc->aligned) {
      fault(*path.pc, first_lane(path.lanes), CUDA_ERROR_ILLEGAL_INSTRUCTION,
            format("divergent barrier: other lanes are at line %u", first.pc->line));
    }
    if (const Operand vote = path.pc->op[3]) {
      votes += std::popcount(vote.in(path.frame->rows.data()).truth() & path.lanes);
    }
    path.wait = Wait::block;
  }
  const u32 threads = first.pc->op[2].in(first.frame->rows.data())[first_lane(first.lanes)];
  block->arrive(*this, *first.pc, first.barrier, threads, votes);
}

void Warp::pass_barrier(u32 votes, u32 voters) {
  for (u32 i = 0; i < path_count_; i++) {
    Path& path = paths_[i];
    const Instr& in = *path.pc++;
    path.wait = Wait::none;
    if (!in.op[0]) continue;
    Row result;
    result.fill(in.barrier == BarrierKind::count ? votes
                : in.barrier == BarrierKind::all ? votes == voters
                                                 : votes > 0);
    in.op[0].in(path.frame->rows.data()).assign(result, path.lanes);
  }
  grid->wake(*this);
}

void Warp::fault_stuck(CUresult code, const char* why) const {
  const Path* path = paths_;
  for (u32 i = 0; i < path_count_; i++) {
    if (paths_[i].wait < path->wait) path = &paths_[i];
  }
  const int lane = first_lane(path->lanes);
  const std::string detail =
      path->wait == Wait::none ? ""
      : path->wait == Wait::lanes
          ? format("; not all lanes of the warp mask 0x%08x reach it", Mask(staged_[3][lane]))
          : format("; not all threads reach barrier %u", path->barrier);
  fault(*path->pc, lane, code, why + detail);
}

void Block::arrive(Warp& warp, const Instr& at, u32 number, u32 threads, u32 votes) {
  Barrier& barrier = barriers_[number];
  if (!(barriers_in_use_ >> number & 1)) barrier = {&at, threads};
  barriers_in_use_ |= 1 << number;
  if (threads != barrier.threads || (!threads && at.aligned && &at != barrier.first)) {
    warp.fault(at, first_lane(warp.live), CUDA_ERROR_ILLEGAL_INSTRUCTION,
               format("divergent barrier: other warps are at line %u", barrier.first->line));
  }
  barrier.arrived |= Mask{1} << warp.index;
  barrier.votes += votes;
  barrier.voters += std::popcount(warp.live);
  races.arrive(warp.index, number);
  if (at.barrier == BarrierKind::arrive) {
    warp.pass_barrier(0, 0);
  } else {
    barrier.waiting |= Mask{1} << warp.index;
  }
  complete_barriers();
}

void Block::complete_barriers() {
  for (int number : Bits{barriers_in_use_}) {
    const Barrier& barrier = barriers_[number];
    if (barrier.threads ? u32(std::popcount(barrier.arrived)) * kLanes < barrier.threads
                        : (live_warps & ~barrier.arrived) != 0) {
      continue;
    }
    if (!barrier.threads && exited_threads && !grid->launch.allow_exited) {
      const Warp& warp = *warps[first_lane(barrier.arrived)];
      warp.fault(*barrier.first, first_lane(warp.live | Mask{1} << 31),
                 CUDA_ERROR_ILLEGAL_INSTRUCTION,
                 format("%u threads of the block exited without reaching barrier %d",
                        exited_threads, number));
    }
    if (!barrier.threads && barrier.waiting == barrier.arrived) {
      races.sync_block();
    } else {
      races.sync_warps(number, barrier.arrived, barrier.waiting);
    }
    barriers_in_use_ &= ~(1 << number);
    for (int warp : Bits{barrier.waiting}) warps[warp]->pass_barrier(barrier.votes, barrier.voters);
  }
}

void Block::check_deadlock() const {
  const Warp* culprit = nullptr;
  for (int i : Bits{live_warps}) {
    if (warps[i]->scheduled) return;
    if (!culprit || !warps[i]->at_barrier()) culprit = warps[i].get();
  }
  culprit->fault_stuck(CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock");
}

}  // namespace gpusim
