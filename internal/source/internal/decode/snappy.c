// Snappy, shaped for columns. Compressed numbers alternate between a literal of a byte or two and
// a short copy, and a decoder that branches on each element's kind spends its time mispredicting.
// The fast loop takes a *pair* at a time: an optional short literal, then a copy of either common
// kind. On a page of TPC-H's prices, on Zen 5, that is twice as fast as an element at a time. It
// is faster still when AVX2 measures the pairs beforehand.

#include "loops.h"
#include "vector.h"

#define LIKELY(x) __builtin_expect((x), 1)

// The low two bits of an element's first byte, its tag. A copy's offset takes 1, 2 or 4 more bytes.
enum { LITERAL, COPY_1, COPY_2, COPY_4 };

enum {
  MAX_COPY = 64,
  SHORT_LITERAL = 15,
  MAX_PAIR_INPUT = 1 + SHORT_LITERAL + 3,
  MAX_PAIR_OUTPUT = SHORT_LITERAL + MAX_COPY,
  MAX_EXPANSION = MAX_COPY / 3 + 1,  // output bytes for each of the input
  WINDOW = 2048,                     // input bytes whose pairs are measured at once
};

// What a tag means as a pair's copy. Any other element reads as a copy at the invalid offset zero.
typedef struct {
  uint16_t offset_mask, offset_high;
  uint32_t copy_output;
} meaning;

#define IS(t, kind) ((t) % 4 == (kind))
#define IS_SHORT(t) (IS(t, LITERAL) && (t) / 4 < SHORT_LITERAL)
#define MEANING(t)                                                                  \
  {IS(t, COPY_1) * 0xFF + IS(t, COPY_2) * 0xFFFF, IS(t, COPY_1) * ((t) / 32 * 256), \
   IS(t, COPY_1) * ((t) / 4 % 8 + 4) + IS(t, COPY_2) * ((t) / 4 + 1)}
#define FOUR(t) MEANING(t), MEANING(t + 1), MEANING(t + 2), MEANING(t + 3)
#define SIXTEEN(t) FOUR(t), FOUR(t + 4), FOUR(t + 8), FOUR(t + 12)
#define SIXTY_FOUR(t) SIXTEEN(t), SIXTEEN(t + 16), SIXTEEN(t + 32), SIXTEEN(t + 48)
static const meaning meanings[256] = {SIXTY_FOUR(0), SIXTY_FOUR(64), SIXTY_FOUR(128),
                                      SIXTY_FOUR(192)};

// Writes up to MAX_COPY bytes, whatever the length.
INLINE void copy_back(uint8_t* out, size_t offset, size_t length) {
  if (offset >= 16 || offset >= length) {
    for (size_t i = 0; i < MAX_COPY; i += 16) copy_16(out + i, out + i - offset);
  } else if (offset == 8 || offset == 4 || offset == 1) {  // a repeated value
    uint64_t pattern = offset == 8   ? get(out - 8, 8, 0)
                       : offset == 4 ? get(out - 4, 4, 0) * 0x0000000100000001
                                     : get(out - 1, 1, 0) * 0x0101010101010101;
    for (size_t i = 0; i < MAX_COPY / 8; i++) put(out, 8, i, pattern);
  } else {
    for (size_t i = 0; i < length; i++) out[i] = (out - offset)[i];
  }
}

typedef struct {
  const uint8_t *in, *in_end;
  uint8_t *first, *out, *out_end;
} stream;

INLINE size_t take(stream* s, size_t bytes) {
  s->in += bytes;
  return get(s->in - bytes, 4, 0) & ((UINT64_C(1) << 8 * bytes) - 1);
}

// Decodes one element of any kind, with every check.
INLINE bool element(stream* s) {
  size_t tag = take(s, 1), kind = tag % 4, length = tag / 4 + 1;
  if (kind == LITERAL) {
    if (length > 60) length = take(s, length - 60) + 1;
    if ((ptrdiff_t)length > s->in_end - s->in || length > (size_t)(s->out_end - s->out)) {
      return false;
    }
    memcpy(s->out, s->in, length);
    s->in += length;
  } else {
    size_t offset = take(s, kind == COPY_4 ? 4 : kind) + meanings[tag].offset_high;
    if (kind == COPY_1) length = meanings[tag].copy_output;
    if (offset - 1 >= (size_t)(s->out - s->first) || length > (size_t)(s->out_end - s->out)) {
      return false;
    }
    copy_back(s->out, offset, length);
  }
  s->out += length;
  return true;
}

// For the pair that would start at each byte of a window: its size, its literal's length, and the
// tag of its copy. Finding the next pair then waits for one load rather than a chain of them.
typedef struct {
  uint8_t size[WINDOW], literal[WINDOW], tag[WINDOW];
} measures;

#if HAS_AVX2
AVX2 static void measure_pairs(measures* m, const uint8_t* in, size_t n) {
  __m256i lane = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
  __m256i lengths = _mm256_broadcastsi128_si256(
      _mm_setr_epi8(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, SHORT_LITERAL, 0));
  __m256i zero = _mm256_setzero_si256();
  for (size_t i = 0; i < n; i += 32) {
    __m256i first = _mm256_loadu_si256((const __m256i*)(in + i));
    __m256i later = _mm256_loadu_si256((const __m256i*)(in + i + 16));
    __m256i is_literal = _mm256_cmpeq_epi8(first & _mm256_set1_epi8(~0x3C), zero);
    __m256i literal = is_literal & _mm256_shuffle_epi8(
                                       lengths, _mm256_srli_epi16(first, 2) & _mm256_set1_epi8(15));
    __m256i skipped = _mm256_sub_epi8(literal, _mm256_cmpgt_epi8(literal, zero));
    __m256i at = _mm256_add_epi8(lane, skipped);
    __m256i tag = _mm256_blendv_epi8(_mm256_shuffle_epi8(first, at), _mm256_shuffle_epi8(later, at),
                                     _mm256_slli_epi16(at, 3));
    __m256i copy = _mm256_add_epi8(tag & _mm256_set1_epi8(3), _mm256_set1_epi8(1));
    _mm256_storeu_si256((__m256i*)(m->size + i), _mm256_add_epi8(skipped, copy));
    _mm256_storeu_si256((__m256i*)(m->literal + i), literal);
    _mm256_storeu_si256((__m256i*)(m->tag + i), tag);
  }
}
#endif

// Decodes the pairs that start in the next `window` bytes, for all of which there is room.
INLINE bool pairs(stream* s, size_t window, bool measured) {
  const uint8_t *in = s->in, *first = s->first;
  uint8_t* out = s->out;
  measures m;
#if HAS_AVX2
  if (measured) measure_pairs(&m, in, window);
#else
  measured = false;
#endif
  size_t i = 0;
  while (i < window) {
    size_t literal, tag, next;
    if (measured) {
      literal = m.literal[i], tag = m.tag[i], next = i + m.size[i];
    } else {
      literal = IS_SHORT(in[i]) ? in[i] / 4 + 1 : 0;
      next = i + literal + (literal > 0);
      tag = in[next], next += tag % 4 + 1;
    }
    const meaning* copy = &meanings[tag];
    size_t length = copy->copy_output;
    size_t offset = (get(in + next - tag % 4, 2, 0) & copy->offset_mask) + copy->offset_high;
    copy_16(out, in + i + 1);
    out += literal;
    if (!LIKELY(offset - 1 < (size_t)(out - first))) {
      s->in = in + i + literal + (literal > 0), s->out = out;
      if (!element(s)) return false;
      i = (size_t)(s->in - in), out = s->out;
      continue;
    }
    if (LIKELY(length <= 16 && length <= offset)) {
      copy_16(out, out - offset);
    } else {
      copy_back(out, offset, length);
    }
    out += length, i = next;
  }
  s->in = in + i, s->out = out;
  return true;
}

INLINE ptrdiff_t least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

INLINE bool expand(uint8_t* dst, size_t n, const uint8_t* src, size_t size, bool measured) {
  stream s = {src, src + size, dst, dst, dst + n};
  while (s.in < s.in_end) {
    ptrdiff_t window = least(s.in_end - s.in - MAX_PAIR_INPUT,
                             (s.out_end - s.out - MAX_PAIR_OUTPUT) / MAX_EXPANSION);
    if (!(window > 0 ? pairs(&s, least(window, WINDOW), measured) : element(&s))) return false;
  }
  return s.in == s.in_end && s.out == s.out_end;
}

AVX2 static bool expand_avx2(uint8_t* dst, size_t n, const uint8_t* src, size_t size) {
  return expand(dst, n, src, size, true);
}

bool ds_snappy(uint8_t* dst, size_t n, const uint8_t* src, size_t size, bool vector) {
  return vector ? expand_avx2(dst, n, src, size) : expand(dst, n, src, size, false);
}
