// Measuring and narrowing values that are already in memory. Nothing here needs slack.

#include "loops.h"
#include "vector.h"

// Flipping the sign bit makes signed integers order as unsigned ones.
#define EXTENT(T)                                          \
  T least = (T) - 1, greatest = 0;                         \
  for (size_t i = 0; i < n; i++) {                         \
    T v = (T)(get(src, sizeof(T), i) ^ flip);              \
    T present = valid ? (T) - (T)valid[i] : (T) - 1;       \
    T low = (T)(v | (T)~present), high = (T)(v & present); \
    least = low < least ? low : least;                     \
    greatest = high > greatest ? high : greatest;          \
  }                                                        \
  return (ds_extent) { least, greatest }

INLINE ds_extent extent(const uint8_t* src, size_t size, uint64_t flip, const uint8_t* valid,
                        size_t n) {
  if (size == 8) {
    EXTENT(uint64_t);
  }
  if (size == 4) {
    EXTENT(uint32_t);
  }
  if (size == 2) {
    EXTENT(uint16_t);
  }
  EXTENT(uint8_t);
}

#define MEASURE(w) (valid ? extent(src, w, flip, valid, n) : extent(src, w, flip, NULL, n))

AVX2 static ds_extent measure_avx2(const uint8_t* src, size_t size, uint64_t flip,
                                   const uint8_t* valid, size_t n) {
  return UP_TO_8(size, MEASURE);
}

ds_extent ds_measure(const uint8_t* src, size_t size, uint64_t flip, const uint8_t* valid, size_t n,
                     bool vector) {
  return vector ? measure_avx2(src, size, flip, valid, n) : UP_TO_8(size, MEASURE);
}

INLINE void shift(uint8_t* restrict dst, size_t width, const uint8_t* restrict src, size_t size,
                  uint64_t base, const uint8_t* restrict valid, size_t n) {
  if (width > size) return;
  for (size_t i = 0; i < n; i++) {
    uint64_t present = valid ? -(uint64_t)valid[i] : ~(uint64_t)0;
    if (width == 16) {
      put(dst, 8, 2 * i, get(src, 8, 2 * i) & present);
      put(dst, 8, 2 * i + 1, get(src, 8, 2 * i + 1) & present);
    } else {
      put(dst, width, i, ((size == 16 ? get(src, 8, 2 * i) : get(src, size, i)) - base) & present);
    }
  }
}

INLINE void shift_from(uint8_t* dst, size_t width, const uint8_t* src, size_t size, uint64_t base,
                       const uint8_t* valid, size_t n) {
#define TO(w) \
  (valid ? shift(dst, w, src, size, base, valid, n) : shift(dst, w, src, size, base, NULL, n))
  UP_TO_16(width, TO);
#undef TO
}

#define FROM(s) shift_from(dst, width, src, s, base, valid, n)

AVX2 static void shift_avx2(uint8_t* dst, size_t width, const uint8_t* src, size_t size,
                            uint64_t base, const uint8_t* valid, size_t n) {
  UP_TO_16(size, FROM);
}

void ds_shift(uint8_t* dst, size_t width, const uint8_t* src, size_t size, uint64_t base,
              const uint8_t* valid, size_t n, bool vector) {
  vector ? shift_avx2(dst, width, src, size, base, valid, n) : UP_TO_16(size, FROM);
}
