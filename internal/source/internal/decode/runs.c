// Repeated and bit-packed runs: definition levels, dictionary codes and booleans.

#include "loops.h"
#include "vector.h"

INLINE uint64_t packed_value(const uint8_t* src, uint64_t bit, uint32_t bits) {
  return (get(src + bit / 8, 8, 0) >> bit % 8) & ((UINT64_C(1) << bits) - 1);
}

#if HAS_AVX2
// Eight values take `bits` whole bytes. Each half of a vector loads four of them, and each 32-bit
// lane picks the four bytes that its value lies in, which is enough for 25 bits.
enum { MAX_VECTOR_BITS = 25 };

AVX2 INLINE __m256i unpack_eight(const uint8_t* src, uint32_t bits, __m256i pick, __m256i shift) {
  __m256i bytes = _mm256_loadu2_m128i((const __m128i*)(src + bits / 2), (const __m128i*)src);
  return _mm256_and_si256(_mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, pick), shift),
                          _mm256_set1_epi32((1 << bits) - 1));
}

AVX2 static void unpack_avx2(uint8_t* dst, size_t width, const uint8_t* src, uint32_t bits,
                             size_t n) {
  __m256i bit = _mm256_add_epi32(
      _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 0, 1, 2, 3), _mm256_set1_epi32(bits)),
      _mm256_setr_m128i(_mm_setzero_si128(), _mm_set1_epi32(bits % 2 * 4)));
  __m256i shift = _mm256_and_si256(bit, _mm256_set1_epi32(7));
  __m256i pick =
      _mm256_add_epi32(_mm256_mullo_epi32(_mm256_srli_epi32(bit, 3), _mm256_set1_epi32(0x01010101)),
                       _mm256_set1_epi32(0x03020100));
#define EIGHT(k) unpack_eight(src + (k) * bits, bits, pick, shift)
  for (uint8_t* end = dst + n * width; dst < end; dst += 32) {
    __m256i out;
    if (width == 1) {
      out = _mm256_packus_epi16(_mm256_packus_epi32(EIGHT(0), EIGHT(1)),
                                _mm256_packus_epi32(EIGHT(2), EIGHT(3)));
      out = _mm256_permutevar8x32_epi32(out, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
      src += 4 * bits;
    } else if (width == 2) {
      out = _mm256_permute4x64_epi64(_mm256_packus_epi32(EIGHT(0), EIGHT(1)), 0xD8);
      src += 2 * bits;
    } else {
      out = EIGHT(0);
      src += bits;
    }
    _mm256_storeu_si256((__m256i*)dst, out);
  }
#undef EIGHT
}
#endif

// Returns false if a value does not fit the width.
INLINE bool unpack(uint8_t* dst, size_t width, const uint8_t* src, uint64_t bit, uint32_t bits,
                   size_t n, bool vector) {
  uint64_t all = 0;
  for (size_t i = 0; i < n; i++, bit += bits) {
#if HAS_AVX2
    if (vector && bit % 8 == 0 && bits <= 8 * width && bits <= MAX_VECTOR_BITS) {
      unpack_avx2(dst + i * width, width, src + bit / 8, bits, n - i);
      break;
    }
#else
    (void)vector;
#endif
    uint64_t value = packed_value(src, bit, bits);
    all |= value;
    put(dst, width, i, value);
  }
  return all >> 8 * width == 0;
}

// Stores 32 bytes at a time, so that a short run has no loop to mispredict.
INLINE void repeat(uint8_t* dst, size_t width, uint32_t value, size_t n) {
  typedef uint32_t __attribute__((vector_size(32), aligned(1), may_alias)) block;
  block pattern = (block){0} + value * (width == 1 ? 0x01010101 : width == 2 ? 0x00010001 : 1);
  for (size_t i = 0; i < n * width; i += 32) *(block*)(dst + i) = pattern;
}

// Each width has its own maximum, which lets the compiler keep the lanes narrow.
INLINE uint32_t greatest(const uint8_t* array, size_t width, size_t n) {
  uint8_t max8 = 0;
  uint16_t max16 = 0;
  uint32_t max32 = 0;
  for (size_t i = 0; i < n; i++) {
    uint32_t v = (uint32_t)get(array, width, i);
    if (width == 1) max8 = (uint8_t)v > max8 ? (uint8_t)v : max8;
    if (width == 2) max16 = (uint16_t)v > max16 ? (uint16_t)v : max16;
    if (width == 4) max32 = v > max32 ? v : max32;
  }
  return max8 | max16 | max32;
}

INLINE bool start_run(ds_runs* r, const uint8_t* src, size_t size) {
  uint64_t header = 0;
  for (int shift = 0;; shift += 7) {
    if (r->next >= size || shift > 28) return false;
    uint8_t byte = src[r->next++];
    header |= (uint64_t)(byte & 127) << shift;
    if (byte < 128) break;
  }
  r->left = header >> 1;
  r->packed = header & 1;
  if (!r->packed) {
    uint32_t bytes = (r->bits + 7) / 8;
    r->value = (uint32_t)packed_value(src + r->next, 0, 8 * bytes);
    r->next += bytes;
    return r->next <= size;
  }
  r->bit = 8 * r->next;
  r->next += r->left * r->bits;
  r->left *= 8;
  // Some writers leave out the padding of the last run.
  if (r->next > size) r->left = (8 * size - r->bit) / r->bits;
  return true;
}

INLINE int read_runs(ds_runs* runs, const uint8_t* src, size_t size, uint8_t* dst, size_t width,
                     size_t n, uint64_t limit, bool vector) {
  ds_runs r = *runs;
  for (size_t done = 0; done < n;) {
    if (r.left == 0 && !start_run(&r, src, size)) return DS_SHORT;
    size_t step = n - done < r.left ? n - done : r.left;
    if (dst && r.packed) {
      if (!unpack(dst + done * width, width, src, r.bit, r.bits, step, vector)) return DS_RANGE;
    } else if (dst && step > 0) {
      if (r.value >= limit) return DS_RANGE;
      repeat(dst + done * width, width, r.value, step);
    }
    r.bit += step * r.bits;
    r.left -= step;
    done += step;
  }
  *runs = r;
  bool may_exceed = dst && n > 0 && limit < UINT64_C(1) << r.bits;
  return may_exceed && greatest(dst, width, n) >= limit ? DS_RANGE : DS_OK;
}

AVX2 static int read_runs_avx2(ds_runs* runs, const uint8_t* src, size_t size, uint8_t* dst,
                               size_t width, size_t n, uint64_t limit) {
#define READ(w) read_runs(runs, src, size, dst, w, n, limit, true)
  return UP_TO_4(width, READ);
#undef READ
}

int ds_read_runs(ds_runs* runs, const uint8_t* src, size_t size, uint8_t* dst, size_t width,
                 size_t n, uint64_t limit, bool vector) {
  if (vector) return read_runs_avx2(runs, src, size, dst, width, n, limit);
#define READ(w) read_runs(runs, src, size, dst, w, n, limit, false)
  return UP_TO_4(width, READ);
#undef READ
}

size_t ds_list_runs(ds_runs* runs, const uint8_t* src, size_t size, size_t n, uint32_t row,
                    int64_t from, ds_piece* pieces, size_t room) {
  ds_runs r = *runs;
  size_t count = 0;
  for (size_t done = 0; done < n;) {
    if (count == room || (r.left == 0 && !start_run(&r, src, size))) return 0;
    size_t step = n - done < r.left ? n - done : r.left;
    ds_piece piece = {row + (uint32_t)done, 0, r.packed ? 0 : r.value};
    if (r.packed && r.bits > 0) piece = (ds_piece){piece.row, r.bits, (uint32_t)(r.bit - 8 * from)};
    if (step > 0) pieces[count++] = piece;
    r.bit += step * r.bits;
    r.left -= step;
    done += step;
  }
  *runs = r;
  return count;
}
