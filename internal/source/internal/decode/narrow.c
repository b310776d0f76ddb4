// Checking stored integers against bounds while storing them at another width, in one pass.

#include "loops.h"
#include "vector.h"

typedef __int128 int128;
typedef unsigned __int128 uint128;

INLINE int128 whole(const uint64_t half[2]) { return (int128)((uint128)half[1] << 64 | half[0]); }

INLINE int128 load_big_endian(const uint8_t* src, size_t size) {
  uint128 high = __builtin_bswap64(get(src, 8, 0)), low = __builtin_bswap64(get(src, 8, 1));
  return (int128)(high << 64 | low) >> (128 - 8 * size);
}

// Any form to any width, in 128-bit arithmetic.
INLINE bool narrow_wide(uint8_t* dst, size_t width, const uint8_t* src, size_t size, int form,
                        size_t n, int128 min, int128 max, uint64_t base) {
  bool outside = false;
  for (size_t i = 0; i < n; i++) {
    int128 v = form == DS_BIG_ENDIAN ? load_big_endian(src + i * size, size)
               : form == DS_UNSIGNED ? (int128)get(src, size, i)
               : size == 4           ? (int128)(int32_t)get(src, 4, i)
                                     : (int128)(int64_t)get(src, 8, i);
    outside |= (uint128)v - (uint128)min > (uint128)max - (uint128)min;
    if (width == 16) {
      memcpy(dst + 16 * i, &v, 16);
    } else {
      put(dst, width, i, (uint64_t)v - base);
    }
  }
  return !outside;
}

// In the integers' own width, which the compiler vectorises. The bounds are within that width, so
// a value is inside them if its wrapped distance from the minimum is at most the span.
INLINE bool narrow_words(uint8_t* restrict dst, size_t width, const uint8_t* restrict src,
                         size_t size, bool big_endian, size_t n, uint64_t min, uint64_t span,
                         uint64_t base) {
  uint32_t farthest = 0;
  uint64_t outside = 0;
  for (size_t i = 0; i < n; i++) {
    if (!big_endian && size < 8) {
      uint32_t distance = (uint32_t)get(src, size, i) - (uint32_t)min;
      farthest = distance > farthest ? distance : farthest;
      put(dst, width, i, distance + (min - base));
      continue;
    }
    uint64_t v = get(src + i * size, 8, 0);
    if (big_endian) v = (uint64_t)((int64_t)__builtin_bswap64(v) >> (64 - 8 * size));
    outside |= -(uint64_t)(v - min > span);
    put(dst, width, i, v - base);
  }
  return !outside && farthest <= span;
}

INLINE bool narrow(uint8_t* dst, size_t width, const uint8_t* src, size_t size, int form, size_t n,
                   const ds_bounds* bounds) {
  int128 min = whole(bounds->min), max = whole(bounds->max);
  uint64_t base = (uint64_t)bounds->base;
  if (width == 16 || size > 8) return narrow_wide(dst, width, src, size, form, n, min, max, base);

  int128 count = (int128)1 << 8 * size, least = form == DS_UNSIGNED ? 0 : -count / 2;
  if (min < least) min = least;
  if (max >= least + count) max = least + count - 1;
  if (min > max) return n == 0;
#define WORDS(size, big_endian) \
  narrow_words(dst, width, src, size, big_endian, n, (uint64_t)min, (uint64_t)(max - min), base)
  if (form == DS_BIG_ENDIAN) return WORDS(size, true);
  return size == 1 ? WORDS(1, false) : size == 4 ? WORDS(4, false) : WORDS(8, false);
#undef WORDS
}

#define NARROW(w) narrow(dst, w, src, size, form, n, bounds)

AVX2 static bool narrow_avx2(uint8_t* dst, size_t width, const uint8_t* src, size_t size, int form,
                             size_t n, const ds_bounds* bounds) {
  return UP_TO_16(width, NARROW);
}

bool ds_narrow(uint8_t* dst, size_t width, const uint8_t* src, size_t size, int form, size_t n,
               const ds_bounds* bounds, bool vector) {
  return vector ? narrow_avx2(dst, width, src, size, form, n, bounds) : UP_TO_16(width, NARROW);
}
