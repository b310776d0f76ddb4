// StoreBuffer keeps a block's plain global stores from every other block.
#pragma once

#include <vector>

#include "machine/memory.h"

namespace gpusim {

// Stores gather in 64-byte lines, found through an open-addressed index. Accesses are aligned and
// at most 32 bytes long, so none spans two lines. One buffer serves the blocks that follow each
// other in a seat: the lines of finished blocks stay at the front, unindexed, until the kernel
// ends.
class StoreBuffer {
 public:
  bool empty() const { return lines_.size() == own_; }

  // Where the block should put `size` bytes that it stores at an address.
  u8* write(u64 address, u32 size) {
    Line* line =
        recent_ && recent_->address == (address & -kLine) ? recent_ : add(address & -kLine);
    line->written |= span(address, size);
    return line->bytes + address % kLine;
  }
  // Lays the block's own stores over bytes that were read from memory.
  void overlay(u64 address, u32 size, u8* bytes);
  // Moves the block's stores to a range into memory, ahead of an atomic or volatile write there.
  void drain(u64 address, u32 size, u8* bytes);

  void fence(const Memory& memory);  // publishes the running block's stores
  void end_block();                  // publishes nothing
  void end_kernel(const Memory& memory);
  void discard();

 private:
  static constexpr u64 kLine = 64;
  struct Line {
    u64 address, written;  // one bit a byte
    u8 bytes[kLine];
  };
  // An entry counts only if its epoch is current, so emptying the index clears nothing.
  struct Entry {
    u32 epoch, line;
  };

  static u64 span(u64 address, u32 size) { return ((u64{1} << size) - 1) << address % kLine; }
  Entry& probe(u64 line_address);
  Line* find(u64 address);
  Line* add(u64 line_address);
  void reindex(u64 capacity);

  std::vector<Line> lines_;
  size_t own_ = 0;  // the running block's first line
  Line* recent_ = nullptr;
  std::vector<Entry> index_;
  u64 capacity_ = 0;  // the part of the index in use: zero or a power of two
  u32 epoch_ = 0;
};

}  // namespace gpusim
