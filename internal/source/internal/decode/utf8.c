// Checking UTF-8. Whether a byte is allowed follows from it and the three before it (table 3-7 of
// the Unicode standard), so the loop has no branch and no state, and the compiler vectorises it.

#include "loops.h"
#include "vector.h"

enum { BEHIND = 3 };

// Reads the three bytes before the text too.
INLINE bool allowed(const uint8_t* text, size_t n) {
  uint8_t bad = 0;
  for (size_t i = 0; i < n; i++) {
    uint8_t byte = text[i], last = (text - 1)[i];
    uint8_t awaited = (last >= 0xC0) | ((text - 2)[i] >= 0xE0) | ((text - 3)[i] >= 0xF0);
    uint8_t continues = (byte & 0xC0) == 0x80;
    uint8_t overlong = ((byte & 0xFE) == 0xC0) | ((last == 0xE0) & (byte < 0xA0)) |
                       ((last == 0xF0) & (byte < 0x90));
    uint8_t surrogate = (last == 0xED) & (byte >= 0xA0);
    uint8_t too_great = (byte > 0xF4) | ((last == 0xF4) & (byte >= 0x90));
    bad |= (awaited ^ continues) | overlong | surrogate | too_great;
  }
  return !bad;
}

// Most text in any script has no character of more than two bytes, which takes fewer tests.
INLINE bool allowed_block(const uint8_t* text, size_t n) {
  uint8_t greatest = 0, bad = 0;
  for (size_t i = 0; i < n; i++) {
    uint8_t byte = text[i];
    greatest = byte > greatest ? byte : greatest;
    bad |= (((text - 1)[i] >= 0xC0) ^ ((byte & 0xC0) == 0x80)) | ((byte & 0xFE) == 0xC0);
  }
  return greatest < 0xE0 && text[-1] < 0xE0 && text[-2] < 0xE0 && text[-3] < 0xE0
             ? !bad
             : allowed(text, n);
}

INLINE bool allowed_blocks(const uint8_t* text, size_t n) {
  enum { BLOCK = 1024 };
  bool sound = true;
  for (; n >= BLOCK; text += BLOCK, n -= BLOCK) sound &= allowed_block(text, BLOCK);
  return sound && allowed(text, n);
}

AVX2 static bool allowed_avx2(const uint8_t* text, size_t n) { return allowed_blocks(text, n); }

bool ds_valid_utf8(const uint8_t* text, size_t n, bool vector) {
  // Each end is checked in a copy, with zeros beyond it.
  size_t edge = n < BEHIND ? n : BEHIND;
  uint8_t head[2 * BEHIND] = {0}, tail[BEHIND + 1] = {0};
  memcpy(head + BEHIND, text, edge);
  memcpy(tail + BEHIND - edge, text + n - edge, edge);
  return allowed(head + BEHIND, edge) && allowed(tail + BEHIND, 1) &&
         (vector ? allowed_avx2(text + edge, n - edge) : allowed_blocks(text + edge, n - edge));
}
