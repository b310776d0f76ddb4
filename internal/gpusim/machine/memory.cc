#include "machine/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "ptx/program.h"

namespace gpusim {

Allocation::Allocation(Kind kind, u64 size, const void* owner, void* registered_at)
    : kind(kind), size(size), owner(owner), bytes(static_cast<u8*>(registered_at)) {
  if (kind == registered) return;
  void* pages = is_mapped() ? mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                            : std::malloc(size);
  if (!pages || pages == MAP_FAILED) throw Error{CUDA_ERROR_OUT_OF_MEMORY, ""};
  bytes = static_cast<u8*>(pages);
  if (is_mapped()) madvise(bytes, size, MADV_HUGEPAGE);
  if (is_mapped() && !on_host()) {
    untouched_count_ = (size + kChunk - 1) / kChunk;
    untouched_.assign(untouched_count_, true);
  } else {
    std::memset(bytes, kPoison, size);
  }
}

void Allocation::release() {
  if (bytes && kind != registered) is_mapped() ? void(munmap(bytes, size)) : std::free(bytes);
  bytes = nullptr;
  untouched_ = {};
  untouched_count_ = 0;
}

u8* Allocation::touch(u64 offset, u64 count) {
  for (u64 chunk = offset / kChunk; untouched_count_ && chunk * kChunk < offset + count; chunk++) {
    if (!std::exchange(untouched_[chunk], false)) continue;
    untouched_count_--;
    std::memset(bytes + chunk * kChunk, kPoison, std::min(kChunk, size - chunk * kChunk));
  }
  return bytes + offset;
}

u8* Allocation::overwrite(u64 offset, u64 count) {
  for (u64 chunk = align_up(offset, kChunk) / kChunk;
       untouched_count_ && (chunk + 1) * kChunk <= offset + count; chunk++) {
    untouched_count_ -= std::exchange(untouched_[chunk], false);
  }
  return touch(offset, count);
}

u64 Memory::claim_slots(u64 count) {
  for (u64 run = 0, tried = 0; tried < 2 * kSlots; tried++) {
    if (next_slot_ == kSlots) next_slot_ = run = 0;
    if (next_slot_ == slots_.size()) slots_.emplace_back();
    const auto& holder = slots_[next_slot_++];
    run = holder && holder->bytes ? 0 : run + 1;
    if (run == count) return next_slot_ - count;
  }
  fail(CUDA_ERROR_OUT_OF_MEMORY, "too many live allocations");
}

Allocation& Memory::allocate(Allocation::Kind kind, u64 size, const void* owner, void* at) {
  auto made = std::make_unique<Allocation>(kind, size, owner, at);
  Allocation& allocation = *made;
  if (allocation.on_host()) {
    allocation.address = reinterpret_cast<u64>(allocation.bytes);
    host_[allocation.address] = std::move(made);
  } else {
    const u64 count = (size >> kSlotBits) + 2, first = claim_slots(count);
    allocation.address = kGlobalWindow + (first << kSlotBits);
    std::fill_n(slots_.begin() + first, count, std::shared_ptr(std::move(made)));
    peak_ = std::max(peak_, used_ += size);
    used_by_owner_[owner] += size;
  }
  live_[kind]++;
  return allocation;
}

void Memory::free(Allocation& allocation) {
  live_[allocation.kind]--;
  if (allocation.on_host()) {
    host_.erase(u64{allocation.address});
  } else {
    used_ -= allocation.size;
    if (!(used_by_owner_[allocation.owner] -= allocation.size))
      used_by_owner_.erase(allocation.owner);
    allocation.release();
  }
}

void Memory::free_owned_by(const void* owner) {
  for (const auto& allocation : slots_) {
    if (!used_by_owner_.contains(owner)) break;
    if (allocation && allocation->bytes && allocation->owner == owner) free(*allocation);
  }
  for (auto next = host_.begin(); next != host_.end();) {
    if (Allocation& allocation = *next++->second; allocation.owner == owner) free(allocation);
  }
}

u64 Memory::used_by(const std::function<bool(const void*)>& test) const {
  u64 total = 0;
  for (const auto& [owner, bytes] : used_by_owner_) total += test(owner) ? bytes : 0;
  return total;
}

Allocation* Memory::find(u64 address) const {
  if (const u64 slot = (address - kGlobalWindow) >> kSlotBits; slot < slots_.size()) {
    Allocation* found = slots_[slot].get();
    if (found && found->bytes && found->holds(address, 1)) return found;
  }
  const auto above = host_.upper_bound(address);
  if (above == host_.begin()) return nullptr;
  Allocation* found = std::prev(above)->second.get();
  return found->holds(address, 1) ? found : nullptr;
}

bool Memory::overlaps_host(u64 address, u64 size) const {
  const auto above = host_.upper_bound(address);
  return find(address) || (above != host_.end() && above->first - address < size);
}

std::string Memory::describe(u64 address) const {
  const u64 slot = (address - kGlobalWindow + (1 << (kSlotBits - 1))) >> kSlotBits;
  const Allocation* near = find(address);
  if (!near && slot < slots_.size()) near = slots_[slot].get();
  if (!near) return "out of bounds: in no allocation";
  return format("%s: offset %ld of an allocation of %lu bytes",
                near->bytes ? "out of bounds" : "after free", s64(address - near->address),
                near->size);
}

}  // namespace gpusim
