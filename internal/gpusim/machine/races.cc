#include "machine/races.h"

#include <algorithm>

namespace gpusim {
namespace {

constexpr bool clash(Access a, Access b) {
  return a == Access::write || b == Access::write ||
         (std::min(a, b) == Access::read && std::max(a, b) == Access::strong_write);
}

}  // namespace

void Races::start_block(u32 shared_bytes, u32 warps) {
  words_.resize(std::max<size_t>(words_.size(), (shared_bytes + 3) / 4));
  warps_.resize(std::max<size_t>(warps_.size(), warps));
  start_ = barrier_ = tick();
}

Races::Time Races::tick() {
  if (++now_ >> (32 - kThreadBits)) {  // forgetting everything can only hide a race
    std::fill(words_.begin(), words_.end(), Cell{});
    std::fill(warps_.begin(), warps_.end(), WarpClock{});
    now_ = start_ = barrier_ = 1;
  }
  return now_;
}

void Races::sync_lanes(u32 warp, Mask lanes) {
  const Time now = tick();
  WarpClock& clock = warps_[warp];
  if (lanes == kAllLanes) {
    clock.all_lanes = now;
    return;
  }
  Time joined[kLanes] = {};
  for (int lane : Bits{lanes}) {
    for (int i = 0; i < kLanes; i++) joined[i] = std::max(joined[i], clock.lanes[lane][i]);
    joined[lane] = now;
  }
  for (int lane : Bits{lanes}) std::copy_n(joined, kLanes, clock.lanes[lane]);
}

void Races::sync_warps(u32 barrier, Mask arrived, Mask waiting) {
  Time joined[kLanes] = {};
  for (int warp : Bits{arrived}) {
    for (int i = 0; i < kLanes; i++) joined[i] = std::max(joined[i], warps_[warp].warps[i]);
    joined[warp] = std::max(joined[warp], warps_[warp].arrived[barrier]);
  }
  for (int warp : Bits{waiting}) std::copy_n(joined, kLanes, warps_[warp].warps);
}

bool Races::races(Stamp earlier, u32 thread) const {
  const Time then = earlier >> kThreadBits;
  const u32 other = thread_of(earlier);
  if (then < barrier_ || other == thread) return false;
  const WarpClock &mine = warps_[thread / kLanes], &theirs = warps_[other / kLanes];
  if (&mine == &theirs &&
      then < std::max(mine.all_lanes, mine.lanes[thread % kLanes][other % kLanes])) {
    return false;
  }
  return then >= mine.warps[other / kLanes] && then >= std::min(theirs.released, mine.acquired);
}

template <Access kind>
std::optional<Races::Conflict> Races::conflict(const Cell& cell, u32 thread, bool changes) const {
  const int lane = thread % kLanes;
  if ((changes || kind != Access::write) && races(cell.write, thread)) {
    return Conflict{lane, thread_of(cell.write), Access::write};
  }
  for (Access other : {Access::read, Access::strong_read, Access::strong_write}) {
    for (Stamp stamp : cell.recent[int(other)]) {
      if (clash(kind, other) && races(stamp, thread))
        return Conflict{lane, thread_of(stamp), other};
    }
  }
  return {};
}

// Of the older accesses, one from another warp is the least likely to become ordered.
inline void Races::remember(Stamp (&recent)[2], u32 thread) const {
  const auto distance = [&](Stamp s) {
    return std::min<u32>(thread_of(s) ^ thread, kLanes) * (s >> kThreadBits >= barrier_);
  };
  recent[1] = recent[distance(recent[0]) < distance(recent[1])];
  recent[0] = now_ << kThreadBits | thread;
}

template <Access kind>
std::optional<Races::Conflict> Races::check(const Accesses& accesses) {
  const u32 size = accesses.size;
  const Stamp unsettled = barrier_ << kThreadBits;
  for (int lane : Bits{accesses.lanes}) {
    const u32 thread = accesses.warp * kLanes + lane,
              begin = accesses.origin + accesses.offset[lane];
    for (u32 at = begin; at < begin + size;) {
      Cell* cell = &words_[at / 4];
      if (size < 4 && cell->split < start_) {
        bytes_.resize(4 * words_.size());
        std::fill_n(&bytes_[at & -4], 4, *cell);
        cell->split = now_;
      }
      const bool split = cell->split >= start_;
      if (split) cell = &bytes_[at];
      at += split ? 1 : 4;

      Stamp latest = cell->write;  // usually every access that could clash is behind a barrier
      for (int other = 0; other < 3; other++) {
        if (clash(kind, Access(other))) latest = std::max(latest, cell->recent[other][0]);
      }
      if (latest >= unsettled) {
        if (auto found = conflict<kind>(*cell, thread, accesses.changing >> lane & 1)) return found;
      }
      if constexpr (kind == Access::write) {
        cell->write = now_ << kThreadBits | thread;
      } else {
        remember(cell->recent[int(kind)], thread);
      }
    }
  }
  return {};
}

std::optional<Races::Conflict> Races::access(const Accesses& accesses, Access kind) {
  return kind == Access::read           ? check<Access::read>(accesses)
         : kind == Access::strong_read  ? check<Access::strong_read>(accesses)
         : kind == Access::strong_write ? check<Access::strong_write>(accesses)
                                        : check<Access::write>(accesses);
}

}  // namespace gpusim
