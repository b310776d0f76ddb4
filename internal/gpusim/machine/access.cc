#include "machine/access.h"

#include <algorithm>

#include "machine/machine.h"

namespace gpusim {
namespace {

// Reach is the part of a warp's access that falls within one allocation or variable.
struct Reach {
  Row offset;
  Mask lanes;
  Space space;
  u64 base, size;  // generic addresses
  u8* bytes;
  u64 lane_stride;  // for local memory
  Allocation* allocation;

  u8* at(int lane) const { return bytes + lane * lane_stride + offset[lane]; }
  u64 address(int lane) const { return base + offset[lane]; }
};

const char* name_of(Access access) {
  constexpr const char* kNames[] = {"read", "volatile read", "atomic or volatile write", "write"};
  return kNames[int(access)];
}

const char* name_of(Space space) {
  constexpr const char* kNames[] = {"generic", "global", "constant",
                                    "shared",  "local",  "parameter"};
  return kNames[int(space)];
}

bool writes(Access access) { return access >= Access::strong_write; }

// Accessor takes a warp's access apart into reaches; nearly always there is just one.
class Accessor {
 public:
  Accessor(Warp& warp, const Instr& in, Mask lanes, Access kind)
      : warp_(warp), in_(in), left_(lanes), kind_(kind), size_(in.size * in.count) {
    const Row& base = warp.row(in.op[0]);
    const u64 width = in.narrow ? ~u32{0} : ~u64{0}, window = window_of(in.space);
    for (int i = 0; i < kLanes; i++) address_[i] = ((base[i] + in.immediate) & width) + window;
  }

  // Moves to the next reach, having checked its bounds and alignment.
  bool next() {
    if (!left_) return false;
    const int first = first_lane(left_);
    locate(first);
    const u64 base = reach.base, last = reach.size - size_, low_bits = size_ - 1;
    for (int i = 0; i < kLanes; i++) reach.offset[i] = address_[i] - base;
    reach.lanes =
        reach.size < size_ ? 0 : left_ & reach.offset.where([=](u64 o) { return o <= last; });
    if (!(reach.lanes >> first & 1)) out_of_bounds(first);
    // A shared variable is only as aligned as its declaration, so its real place counts.
    const u64 skew = reach.space == Space::shared ? shared_offset() : base;
    if (const Mask bad =
            reach.lanes & reach.offset.where([=](u64 o) { return ((o + skew) & low_bits) != 0; })) {
      refuse(first_lane(bad), CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned");
    }
    left_ &= ~reach.lanes;
    if (reach.allocation) prepare_global();
    if (warp_.grid->launch.count_traffic) count();
    return true;
  }

  // Whether the block may have buffered stores to this reach.
  bool buffered() const {
    return reach.allocation && (reach.allocation->buffered_by >> warp_.block->seat % 64 & 1) &&
           !warp_.block->stores.empty();
  }

  void check_races(Mask changing = kAllLanes) const {
    if (reach.space != Space::shared) return;
    const auto conflict = warp_.block->races.access(
        {warp_.index, reach.lanes, changing, shared_offset(), reach.offset, size_}, kind_);
    if (!conflict) return;
    refuse(conflict->lane, CUDA_ERROR_LAUNCH_FAILED,
           format("shared-memory race with the %s by thread %s", name_of(conflict->access),
                  warp_.grid->launch.block.unflatten(conflict->thread).text().c_str()));
  }

  void note_poll() const {
    warp_.note_poll(mix(reach.address(first_lane(reach.lanes))) + reach.lanes);
  }

  Reach reach;

 private:
  u32 shared_offset() const { return reach.bytes - warp_.block->shared.data(); }

  void locate(int lane) {
    const u64 address = address_[lane];
    Grid& grid = *warp_.grid;
    const auto found = [&](Space space, u64 base, u64 size, u8* bytes) {
      reach.space = space, reach.base = base, reach.size = size, reach.bytes = bytes;
    };
    reach.lane_stride = 0;
    reach.allocation = nullptr;
    if (address >> 32 == kSharedWindow >> 32) {
      const u32 number = u32(address) >> kSharedOffsetBits;
      const std::vector<Slot>& layout = grid.launch.kernel->shared;
      const Slot slot = number == kDynamicShared
                            ? Slot{grid.dynamic_shared_offset(), grid.launch.dynamic_shared}
                        : number < layout.size() ? layout[number]
                                                 : Slot{};
      found(Space::shared, address & -(u64{1} << kSharedOffsetBits), slot.size,
            warp_.block->shared.data() + slot.offset);
    } else if (address >> 32 == kLocalWindow >> 32) {
      const Frame& frame = warp_.frame();
      found(Space::local, kLocalWindow, frame.local_base + frame.function->frame_bytes,
            warp_.local(0));
      reach.lane_stride = warp_.stack_bytes;
    } else if (address >> 32 == kParamWindow >> 32) {
      found(Space::param, kParamWindow, grid.launch.params.size(), grid.launch.params.data());
    } else if (Allocation* home = reach.allocation = grid.memory.find(address)) {
      found(home->read_only ? Space::constant : Space::global, home->address, home->size,
            home->bytes);
    } else {
      refuse(lane, CUDA_ERROR_ILLEGAL_ADDRESS, grid.memory.describe(address));
    }
    const bool fits = in_.space == Space::generic || in_.space == reach.space;
    const bool read_only = reach.space == Space::constant || reach.space == Space::param;
    if (!fits || (read_only && writes(kind_)) || (in_.combine && reach.space == Space::local)) {
      refuse(lane, CUDA_ERROR_INVALID_ADDRESS_SPACE,
             format("not allowed in %s memory", name_of(reach.space)));
    }
  }

  void prepare_global() {
    Allocation& home = *reach.allocation;
    if (home.has_untouched()) {
      for (int lane : Bits{reach.lanes}) home.touch_byte(reach.offset[lane]);
    }
    if (home.on_host()) warp_.note_progress();  // the host may change it at any time
  }

  void count() const {
    Counters& counters = warp_.grid->counters;
    const int lanes = std::popcount(reach.lanes);
    if (in_.combine) {
      (reach.space == Space::shared ? counters.shared_atomics : counters.global_atomics) += lanes;
    } else if (reach.space == Space::global) {
      Counters::Traffic& traffic = writes(kind_) ? counters.stores : counters.loads;
      traffic.bytes += lanes * size_;
      u64 sectors[kLanes], *end = sectors;
      for (int lane : Bits{reach.lanes}) *end++ = reach.address(lane) / 32;
      std::sort(sectors, end);
      traffic.sectors += std::unique(sectors, end) - sectors;
    }
    if (reach.space == Space::shared) counters.bank_conflicts += bank_conflicts();
  }

  // Shared memory serves 128 bytes a pass from 32 banks of words, so wide accesses go by halves or
  // quarters of a warp. Each further word that one such group wants from a bank is one more pass.
  u32 bank_conflicts() const {
    const u32 group = kLanes / std::max(size_ / 4, 1u);
    u32 extra = 0;
    for (u32 start = 0; start < kLanes; start += group) {
      u32 words[kLanes], *end = words, wanted[kLanes] = {}, passes = 1;
      for (int lane : Bits{reach.lanes & Mask(((u64{1} << group) - 1) << start)}) {
        const u32 word = (shared_offset() + reach.offset[lane]) / 4;
        if (std::find(words, end, word) != end) continue;
        *end++ = word;
        passes = std::max(passes, ++wanted[word % kLanes]);
      }
      extra += passes - 1;
    }
    return extra;
  }

  [[noreturn]] void out_of_bounds(int lane) const {
    refuse(lane, CUDA_ERROR_ILLEGAL_ADDRESS,
           format("out of bounds: offset %lu of %lu bytes of %s memory", reach.offset[lane],
                  reach.size, name_of(reach.space)));
  }

  [[noreturn]] void refuse(int lane, CUresult code, const std::string& why) const {
    warp_.fault(in_, lane, code,
                format("%s %s of %u bytes at %#lx: %s", name_of(in_.space), name_of(kind_), size_,
                       address_[lane] - window_of(in_.space), why.c_str()));
  }

  Row address_;
  Warp& warp_;
  const Instr& in_;
  Mask left_;
  const Access kind_;
  const u32 size_;
};

template <class T>
void load(Warp& warp, const Instr& in, Mask lanes) {
  for (Accessor access(warp, in, lanes, in.strong ? Access::strong_read : Access::read);
       access.next();) {
    const Reach& reach = access.reach;
    access.check_races();
    const bool buffered = access.buffered();
    for (u32 k = 0, skip = 0; k < in.count; k++, skip += sizeof(T)) {
      Row& out = warp.row(in.op[1 + k]);
      const u8* const bytes = reach.bytes + skip;
      if (buffered) {
        for (int lane : Bits{reach.lanes}) {
          out[lane] = warp.block->stores.overlay(reach.address(lane) + skip,
                                                 read_as<T>(bytes + reach.offset[lane]));
        }
      } else if (reach.lanes == kAllLanes && !reach.lane_stride) {
#pragma GCC unroll 8
        for (int lane = 0; lane < kLanes; lane++)
          out[lane] = read_as<T>(bytes + reach.offset[lane]);
      } else {
        for (int lane : Bits{reach.lanes}) out[lane] = read_as<T>(reach.at(lane) + skip);
      }
    }
    if (in.strong) {
      access.note_poll();
    } else if (reach.allocation) {
      warp.note_work();
    }
  }
}

template <class T>
void store(Warp& warp, const Instr& in, Mask lanes) {
  for (Accessor access(warp, in, lanes, in.strong ? Access::strong_write : Access::write);
       access.next();) {
    const Reach& reach = access.reach;
    StoreBuffer& buffer = warp.block->stores;
    const bool hidden = reach.allocation && !in.strong, buffered = access.buffered();
    Mask changing = 0;
    for (u32 k = 0, skip = 0; k < in.count; k++, skip += sizeof(T)) {
      const Row& values = warp.row(in.op[1 + k]);
      for (int lane : Bits{reach.lanes}) {
        const T value = values[lane];
        if (hidden) {
          std::memcpy(buffer.write(reach.address(lane) + skip, sizeof value), &value, sizeof value);
          continue;
        }
        u8* const place = reach.at(lane) + skip;
        if (buffered) buffer.drain(reach.address(lane) + skip, sizeof value, place);
        changing |= Mask{read_as<T>(place) != value} << lane;
        std::memcpy(place, &value, sizeof value);
      }
    }
    access.check_races(changing);
    if (hidden) reach.allocation->buffered_by |= u64{1} << warp.block->seat % 64;
    if (hidden || changing) warp.note_progress();
  }
}

template <class T>
void atomic(Warp& warp, const Instr& in, Mask lanes) {
  Row &out = warp.row(in.op[1]), &b = warp.row(in.op[2]), &c = warp.row(in.op[3]);
  for (Accessor access(warp, in, lanes, Access::strong_write); access.next();) {
    const Reach& reach = access.reach;
    access.check_races();
    const bool buffered = access.buffered();
    const int start = warp.grid->random.below(kLanes);  // lanes take their turns in no set order
    bool changed = false;
    for (int turn : Bits{std::rotr(reach.lanes, start)}) {
      const int lane = (turn + start) % kLanes;
      u8* const place = reach.bytes + reach.offset[lane];
      if (buffered) warp.block->stores.drain(reach.address(lane), sizeof(T), place);
      const T old = read_as<T>(place), value = in.combine(old, b[lane], c[lane]);
      std::memcpy(place, &value, sizeof value);
      changed |= value != old;
      out[lane] = old;
    }
    access.note_poll();
    if (changed) warp.note_progress();
  }
}

}  // namespace

Exec load_exec(u32 size, bool is_signed) {
  constexpr Exec kLoads[2][4] = {{load<u8>, load<u16>, load<u32>, load<u64>},
                                 {load<s8>, load<s16>, load<s32>, load<u64>}};
  return kLoads[is_signed][std::countr_zero(size)];
}

Exec store_exec(u32 size) {
  constexpr Exec kStores[] = {store<u8>, store<u16>, store<u32>, store<u64>};
  return kStores[std::countr_zero(size)];
}

Exec atomic_exec(u32 size) {
  return size == 2 ? atomic<u16> : size == 4 ? atomic<u32> : atomic<u64>;
}

u64 peek(Warp& warp, const Instr& at, int lane, u64 address, u32 size) {
  Row row{};
  row[lane] = address;
  Instr read;
  read.line = at.line;
  read.size = size;
  read.op[0] = read.op[1] = Operand(&row);
  load_exec(size, false)(warp, read, Mask{1} << lane);
  return row[lane];
}

}  // namespace gpusim
