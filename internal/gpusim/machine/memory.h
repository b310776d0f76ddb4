// Memory that a kernel can address: the device's own, and the host's pinned pages.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "base.h"

namespace gpusim {

class Allocation {
 public:
  enum Kind { device, variable, pinned, registered };

  Allocation(Kind kind, u64 size, const void* owner, void* registered_at);
  Allocation(const Allocation&) = delete;
  ~Allocation() { release(); }

  // A large allocation is poisoned a chunk at a time, on first touch, so that what a program never
  // uses costs nothing. These two give a range's bytes, to use or to replace altogether.
  u8* touch(u64 offset, u64 count);
  u8* overwrite(u64 offset, u64 count);
  bool has_untouched() const { return untouched_count_; }
  void touch_byte(u64 offset) {
    if (untouched_[offset / kChunk]) touch(offset, 1);
  }

  bool on_host() const { return kind >= pinned; }
  bool holds(u64 at, u64 count) const {
    return at - address <= size && count <= size - (at - address);
  }
  void release();

  const Kind kind;
  const u64 size;
  const void* const owner;  // a context or a module
  u64 address = 0;
  u8* bytes = nullptr;  // null once freed
  bool read_only = false;
  // A filter for loads: bit i is clear if no block in a seat numbered i modulo 64 has buffered a
  // store to this allocation.
  u64 buffered_by = 0;

 private:
  static constexpr u64 kChunk = 64 << 10;
  bool is_mapped() const { return on_host() || size > 4 * kChunk; }

  std::vector<u8> untouched_;
  u64 untouched_count_ = 0;
};

// Memory is one device's view. Device addresses are not host addresses, so a host that follows one
// crashes. Allocations lie at least 256 MiB apart, and a freed address stays dead until the whole
// window has been used.
class Memory {
 public:
  Allocation& allocate(Allocation::Kind kind, u64 size, const void* owner, void* at = nullptr);
  void free(Allocation& allocation);
  void free_owned_by(const void* owner);

  // The live allocation that holds the byte at an address, or null.
  Allocation* find(u64 address) const;
  bool overlaps_host(u64 address, u64 size) const;
  // Says how a bad address relates to the nearest allocation.
  std::string describe(u64 address) const;

  u64 live(Allocation::Kind kind) const { return live_[kind]; }
  // The device bytes of the owners that pass a test.
  u64 used_by(const std::function<bool(const void*)>& test) const;
  u64 used() const { return used_; }
  u64 peak() const { return peak_; }
  void reset_peak() { peak_ = used_; }

 private:
  static constexpr int kSlotBits = 28;
  static constexpr u64 kSlots = 1 << 18;
  u64 claim_slots(u64 count);

  std::vector<std::shared_ptr<Allocation>> slots_;
  u64 next_slot_ = 0;
  std::map<u64, std::unique_ptr<Allocation>> host_;  // by address
  u64 live_[Allocation::registered + 1] = {};
  u64 used_ = 0, peak_ = 0;
  std::map<const void*, u64> used_by_owner_;
};

}  // namespace gpusim
