// Moving elements: out of a dictionary, apart to make room for NULLs, and together as text.

#include "loops.h"
#include "vector.h"

#if HAS_AVX2
// Looks bytes up in 16 entries at a time. Adding 0x70 with saturation sets the top bit of every
// code outside those 16, for which the shuffle gives zero.
AVX2 static void look_up_bytes(uint8_t* dst, const uint8_t* table, size_t entries,
                               const uint8_t* codes, size_t n) {
  for (size_t i = 0; i < n; i += 32) {
    __m256i code = _mm256_loadu_si256((const __m256i*)(codes + i));
    __m256i out = _mm256_setzero_si256();
    for (size_t first = 0; first < entries; first += 16) {
      __m256i part = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i*)(table + first)));
      __m256i index = _mm256_adds_epu8(code, _mm256_set1_epi8(0x70));
      out = _mm256_or_si256(out, _mm256_shuffle_epi8(part, index));
      code = _mm256_sub_epi8(code, _mm256_set1_epi8(16));
    }
    _mm256_storeu_si256((__m256i*)(dst + i), out);
  }
}
#endif

INLINE void look_up(uint8_t* dst, size_t width, const uint8_t* table, const uint8_t* codes,
                    size_t code_width, size_t n) {
#pragma GCC unroll 4
  for (size_t i = 0; i < n; i++) {
    memcpy(dst + i * width, table + get(codes, code_width, i) * width, width);
  }
}

INLINE void look_up_codes(uint8_t* dst, size_t width, const uint8_t* table, const uint8_t* codes,
                          size_t code_width, size_t n) {
#define LOOK_UP(w) look_up(dst, width, table, codes, w, n)
  UP_TO_4(code_width, LOOK_UP);
#undef LOOK_UP
}

void ds_look_up(uint8_t* dst, size_t width, const uint8_t* table, size_t entries,
                const uint8_t* codes, size_t code_width, size_t n, bool vector) {
#if HAS_AVX2
  if (vector && width == 1 && code_width == 1) {
    look_up_bytes(dst, table, entries, codes, n);
    return;
  }
#else
  (void)vector, (void)entries;
#endif
#define LOOK_UP(w) look_up_codes(dst, w, table, codes, code_width, n)
  UP_TO_16(width, LOOK_UP);
#undef LOOK_UP
}

// Works backwards, without a branch on validity, until the remaining values are in place.
INLINE void spread(uint8_t* data, size_t width, size_t values, const uint8_t* valid, size_t rows) {
  size_t part = width < 8 ? width : 8, parts = width / part;
  while (rows > values) {
    uint64_t present = valid[--rows];
    values -= present;
    for (size_t i = 0; i < parts; i++) {
      put(data, part, rows * parts + i, get(data, part, values * parts + i) & -present);
    }
  }
}

void ds_spread(uint8_t* data, size_t width, size_t values, const uint8_t* valid, size_t rows) {
#define SPREAD(w) spread(data, w, values, valid, rows)
  UP_TO_16(width, SPREAD);
#undef SPREAD
}

size_t ds_copy_arrays(uint8_t* dst, size_t used, size_t room, uint32_t* ends, size_t n,
                      const uint8_t* src, size_t size) {
  for (size_t i = 0, at = 0; i < n; i++) {
    size_t length = get(src + at, 4, 0);
    at += 4;
    if (at + length > size || used + length > room) return i;
    // A fixed size spares short text a branch on its length.
    memcpy(dst + used, src + at, 64);
    if (length > 64) memcpy(dst + used, src + at, length);
    at += length;
    used += length;
    ends[i] = (uint32_t)used;
  }
  return n;
}
