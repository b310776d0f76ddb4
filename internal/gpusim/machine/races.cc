#include "machine/races.h"

#include <algorithm>

namespace gpusim {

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

inline bool Races::races(Stamp earlier, u32 thread) const {
  const Time then = earlier >> kThreadBits;
  const u32 other = earlier % (1 << kThreadBits);
  if (then < barrier_ || other == thread) return false;
  const WarpClock &mine = warps_[thread / kLanes], &theirs = warps_[other / kLanes];
  if (&mine == &theirs &&
      then < std::max(mine.all_lanes, mine.lanes[thread % kLanes][other % kLanes])) {
    return false;
  }
  return then >= mine.warps[other / kLanes] && then >= std::min(theirs.released, mine.acquired);
}

[[gnu::always_inline]] inline std::optional<Races::Conflict> Races::check(Cell& cell, u32 thread,
                                                                          Access kind,
                                                                          bool changes) {
  const auto thread_of = [](Stamp stamp) { return stamp % (1 << kThreadBits); };
  if ((changes || kind != Access::write) && races(cell.write, thread)) {
    return Conflict{thread_of(cell.write), Access::write};
  }
  for (Access other : {Access::read, Access::strong_read, Access::strong_write}) {
    if (kind != Access::write && !(kind == Access::read && other == Access::strong_write) &&
        !(kind == Access::strong_write && other == Access::read)) {
      continue;
    }
    for (Stamp stamp : cell.recent[int(other)]) {
      if (races(stamp, thread)) return Conflict{thread_of(stamp), other};
    }
  }
  const Stamp stamp = now_ << kThreadBits | thread;
  if (kind == Access::write) {
    cell.write = stamp;
    return {};
  }
  // Of the older accesses, one from another warp is the least likely to become ordered.
  auto& [latest, older] = cell.recent[int(kind)];
  const auto distance = [&](Stamp s) {
    return s >> kThreadBits < barrier_ ? 0 : std::min<u32>(thread_of(s) ^ thread, kLanes);
  };
  if (distance(latest) >= distance(older)) older = latest;
  latest = stamp;
  return {};
}

std::optional<Races::Conflict> Races::access(u32 thread, u32 offset, u32 size, Access kind,
                                             bool changes) {
  for (u32 at = offset; at < offset + size;) {
    Cell* cell = &words_[at / 4];
    if (size < 4 && cell->split < start_) {
      bytes_.resize(4 * words_.size());
      std::fill_n(&bytes_[at & -4], 4, *cell);
      cell->split = now_;
    }
    const bool split = cell->split >= start_;
    if (split) cell = &bytes_[at];
    if (const auto conflict = check(*cell, thread, kind, changes)) return conflict;
    at += split ? 1 : 4;
  }
  return {};
}

}  // namespace gpusim
