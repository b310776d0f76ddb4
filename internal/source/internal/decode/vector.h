// What the loops share: unaligned access, and a second compilation for AVX2.

#ifndef DUCKSPLIT_SOURCE_VECTOR_H
#define DUCKSPLIT_SOURCE_VECTOR_H

#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "ducksplit needs a little-endian processor"
#endif

// An INLINE body is compiled anew in each caller, for its constants and its instruction set.
#define INLINE static inline __attribute__((always_inline))

#if defined(__x86_64__)
#include <immintrin.h>
#define HAS_AVX2 1
#define AVX2 __attribute__((target("avx2,bmi2")))
#else
#define HAS_AVX2 0
#define AVX2
#endif

typedef uint16_t __attribute__((aligned(1), may_alias)) any16;
typedef uint32_t __attribute__((aligned(1), may_alias)) any32;
typedef uint64_t __attribute__((aligned(1), may_alias)) any64;

// Element i of an array of width 1, 2, 4 or 8.
INLINE uint64_t get(const uint8_t* array, size_t width, size_t i) {
  return width == 1   ? array[i]
         : width == 2 ? ((const any16*)array)[i]
         : width == 4 ? ((const any32*)array)[i]
                      : ((const any64*)array)[i];
}

INLINE void put(uint8_t* array, size_t width, size_t i, uint64_t value) {
  if (width == 1) array[i] = (uint8_t)value;
  if (width == 2) ((any16*)array)[i] = (uint16_t)value;
  if (width == 4) ((any32*)array)[i] = (uint32_t)value;
  if (width == 8) ((any64*)array)[i] = value;
}

// The two ranges may overlap.
INLINE void copy_16(uint8_t* dst, const uint8_t* src) {
  uint8_t bytes[16];
  memcpy(bytes, src, 16);
  memcpy(dst, bytes, 16);
}

// Evaluates CALL(w) with w a constant that equals width.
#define UP_TO_4(width, CALL) ((width) == 1 ? CALL(1) : (width) == 2 ? CALL(2) : CALL(4))
#define UP_TO_8(width, CALL) ((width) == 8 ? CALL(8) : UP_TO_4(width, CALL))
#define UP_TO_16(width, CALL) ((width) == 16 ? CALL(16) : UP_TO_8(width, CALL))

#endif
