#include "machine/store_buffer.h"

#include <algorithm>

namespace gpusim {
namespace {

void copy_written(u8* to, const u8* from, u64 written) {
  while (written) {
    const int start = std::countr_zero(written), length = std::countr_one(written >> start);
    std::memcpy(to + start, from + start, length);
    written &= written + (u64{1} << start);
  }
}

}  // namespace

StoreBuffer::Entry& StoreBuffer::probe(u64 line_address) {
  // Four neighbouring lines get neighbouring entries, so a coalesced store misses the cache once.
  // The step takes such a run past another in one go, and is odd so that it reaches every entry.
  const u64 number = line_address / kLine;
  for (u64 i = (number / 4 * 0x9E3779B97F4A7C15 >> 32) * 4 + number % 4;; i += 5) {
    Entry& entry = index_[i & (capacity_ - 1)];
    if (entry.epoch != epoch_ || entry.address == line_address) return entry;
  }
}

void StoreBuffer::seek(u64 line_address) {
  sought_ = line_address;
  const Entry* entry = empty() ? nullptr : &probe(line_address);
  found_ = entry && entry->epoch == epoch_ ? &lines_[entry->line] : nullptr;
}

StoreBuffer::Line* StoreBuffer::add() {
  if (2 * (lines_.size() - own_) >= capacity_) reindex(std::max<u64>(256, 4 * capacity_));
  probe(sought_) = {sought_, epoch_, u32(lines_.size())};
  return found_ = &lines_.emplace_back(Line{sought_, 0, {}});
}

void StoreBuffer::reindex(u64 capacity) {
  if (++epoch_ == 0) {
    index_.clear();
    epoch_ = 1;
  }
  capacity_ = capacity;
  if (index_.size() < capacity) index_.resize(capacity);
  for (size_t i = own_; i < lines_.size(); i++) {
    probe(lines_[i].address) = {lines_[i].address, epoch_, u32(i)};
  }
}

void StoreBuffer::copy_out(const Line& line, u64 address, u32 size, u8* to) {
  const u64 start = address % kLine;
  copy_written(to, line.bytes + start, (line.written & span(address, size)) >> start);
}

void StoreBuffer::drain(u64 address, u32 size, u8* bytes) {
  if (Line* line = find(address)) {
    copy_out(*line, address, size, bytes);
    line->written &= ~span(address, size);
  }
}

void StoreBuffer::fence(const Memory& memory) {
  const Allocation* home = nullptr;
  for (size_t i = own_; i < lines_.size(); i++) {
    const Line& line = lines_[i];
    if (!line.written) continue;
    const u64 first = line.address + std::countr_zero(line.written);
    if (!home || !home->holds(first, 1)) home = memory.find(first);
    if (!home) continue;  // freed under a running kernel
    u8* to = home->bytes + s64(line.address - home->address);
    if (~line.written) {
      copy_written(to, line.bytes, line.written);
    } else {
      std::memcpy(to, line.bytes, kLine);
    }
  }
  lines_.resize(own_);
  end_block();
}

void StoreBuffer::end_block() {
  own_ = lines_.size();
  capacity_ = 0;
  found_ = nullptr;
}

void StoreBuffer::end_kernel(const Memory& memory) {
  own_ = 0;
  fence(memory);
}

void StoreBuffer::discard() {
  constexpr size_t kKeptLines = 1 << 18;  // 20 MiB
  if (lines_.capacity() > kKeptLines) *this = {};
  lines_.clear();
  end_block();
}

}  // namespace gpusim
