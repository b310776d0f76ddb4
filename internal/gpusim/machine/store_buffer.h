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
    Line* line = find(address);
    if (!line) line = add();
    line->written |= span(address, size);
    return line->bytes + address % kLine;
  }
  // Lays the block's own stores over a value that was read from memory.
  template <class T>
  T overlay(u64 address, T value) {
    const Line* line = find(address);
    if (!line) return value;
    const u64 wanted = span(address, sizeof value);
    if ((line->written & wanted) == wanted) return read_as<T>(line->bytes + address % kLine);
    u8 bytes[sizeof value];
    std::memcpy(bytes, &value, sizeof value);
    copy_out(*line, address, sizeof value, bytes);
    return read_as<T>(bytes);
  }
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
    u64 address;
    u32 epoch, line;
  };

  static u64 span(u64 address, u32 size) { return ((u64{1} << size) - 1) << address % kLine; }
  Entry& probe(u64 line_address);
  static void copy_out(const Line& line, u64 address, u32 size, u8* to);
  Line* find(u64 address) {
    if ((address & -kLine) != sought_) seek(address & -kLine);
    return found_;
  }
  void seek(u64 line_address);
  Line* add();  // the line last sought
  void reindex(u64 capacity);

  std::vector<Line> lines_;
  size_t own_ = 0;  // the running block's first line
  u64 sought_ = 0;  // neighbouring lanes mostly want the same line
  Line* found_ = nullptr;
  std::vector<Entry> index_;
  u64 capacity_ = 0;  // the part of the index in use: zero or a power of two
  u32 epoch_ = 0;
};

}  // namespace gpusim
