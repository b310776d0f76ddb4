// The test GPU is a stand-in for libcuda.so.1 that interprets PTX and is stricter than hardware.
//
//   driver/   the exported calls, contexts, and the queues that hold asynchronous work back
//   ptx/      text to pre-decoded instructions
//   isa/      what each instruction means
//   machine/  warps, blocks, memory, and the checks on them
//
// This header has the few things that all four share.
#pragma once

#include <cuda.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>

namespace gpusim {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using u128 = unsigned __int128;
using s8 = int8_t;
using s16 = int16_t;
using s32 = int32_t;
using s64 = int64_t;
using s128 = __int128;

// Fresh memory and registers hold this byte: a huge number as an integer or a float, and no valid
// address.
constexpr u8 kPoison = 0xDB;
constexpr u64 kPoisonWord = 0x0101010101010101 * u64{kPoison};

// Error unwinds to the driver call in progress, which returns the code. It prints the message
// unless that is empty, as it is for outcomes that a correct program can meet.
struct Error {
  CUresult code;
  std::string message;
};

[[gnu::format(printf, 1, 2)]] std::string format(const char* pattern, ...);
[[noreturn, gnu::format(printf, 2, 3)]] void fail(CUresult code, const char* pattern, ...);

constexpr u64 align_up(u64 n, u64 to) { return (n + to - 1) / to * to; }

template <class T>
T read_as(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

constexpr int kLanes = 32;
using Mask = u32;  // one bit a lane
constexpr Mask kAllLanes = ~Mask{0};

inline int first_lane(Mask mask) { return std::countr_zero(mask); }

// Bits ranges over the positions of the set bits, lowest first.
struct Bits {
  Mask left;
  Bits begin() const { return *this; }
  Bits end() const { return {0}; }
  int operator*() const { return first_lane(left); }
  void operator++() { left &= left - 1; }
  bool operator==(const Bits&) const = default;
};

// Row is one register across a warp. A narrow value lies in the low bits and the rest is junk, so
// every reader truncates. A predicate is exactly 0 or 1.
struct alignas(64) Row {
  u64 lane[kLanes];

  u64& operator[](int i) { return lane[i]; }
  u64 operator[](int i) const { return lane[i]; }

  void fill(u64 value) {
    for (u64& v : lane) v = value;
  }
  void assign(const Row& from, Mask mask) {
#pragma GCC ivdep
    for (u64 i = 0; i < kLanes; i++) {
      const u64 take = -(u64{mask} >> i & 1);
      lane[i] = (from.lane[i] & take) | (lane[i] & ~take);
    }
  }
  template <class Test>
  Mask where(Test test) const {
    u64 mask = 0;
    for (u64 i = 0; i < kLanes; i++) mask |= u64{test(lane[i])} << i;
    return mask;
  }
  Mask truth() const {
    return where([](u64 v) { return v & 1; });
  }
};

struct Dim3 {
  u32 x = 1, y = 1, z = 1;

  u64 count() const { return u64{x} * y * z; }
  Dim3 unflatten(u64 i) const { return {u32(i % x), u32(i / x % y), u32(i / x / y)}; }
  u32 operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  bool operator==(const Dim3&) const = default;
  std::string text() const { return format("[%u,%u,%u]", x, y, z); }
};

// The finaliser of SplitMix64.
constexpr u64 mix(u64 x) {
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

class Random {
 public:
  explicit Random(u64 seed) : state_(mix(seed)) {}
  u64 next() { return mix(state_ += 0x9E3779B97F4A7C15); }
  u64 below(u64 n) { return u128{next()} * n >> 64; }
  int lane_of(Mask mask) {
    for (u64 skip = below(std::popcount(mask)); skip; skip--) mask &= mask - 1;
    return first_lane(mask);
  }

 private:
  u64 state_;
};

}  // namespace gpusim
