#include "pack.h"

#include <string.h>

enum {
  kInlineText = 12,
  // The most bytes that are touched for a value, beside a long text's own and a nested one's parts.
  kMostFlat = 18,
};

typedef struct {
  uint32_t length;
  uint8_t start[4];
  const uint8_t* whole;  // or the rest of a short text
} text_cell;

static inline uint8_t* pack_word(uint8_t* to, uint64_t word) {
  // Counting leading zeros took a third of the time, on a processor that has it in microcode.
  const unsigned count = 1u + 2u * (word > 0xFF) + (word > 0xFFFFFF) + 4u * (word > 0xFFFFFFFF);
  to[0] = (uint8_t)count;
  memcpy(to + 1, &word, 8);
  return to + 1 + count;
}

static uint8_t* pack_nested(uint8_t* to, const uint8_t* end, const ds_pack_column* column,
                            size_t row);

// Returns the end of a row's values, or NULL if there may not be room.
static inline __attribute__((always_inline)) uint8_t* pack_values(uint8_t* to, const uint8_t* end,
                                                                  const ds_pack_column* columns,
                                                                  int32_t count, size_t row) {
  for (const ds_pack_column* c = columns; c < columns + count; c++) {
    if (end - to < kMostFlat) return NULL;
    if (c->valid && !(c->valid[row / 64] >> row % 64 & 1)) {
      *to++ = kNullMark;
    } else if (c->kind == 8) {
      to = pack_word(to, ((const uint64_t*)c->data)[row]);
    } else if (c->kind == kText) {
      const text_cell* cell = (const text_cell*)c->data + row;
      const uint32_t length = cell->length;
      if (length <= kInlineText) {
        *to++ = (uint8_t)(kShortMark + length);
        memcpy(to, (const uint8_t*)cell + sizeof length, kInlineText);
      } else {
        to = pack_word(to, length);
        if (end - to < length) return NULL;
        memcpy(to, cell->whole, length);
      }
      to += length;
    } else if (c->kind == 4) {
      to = pack_word(to, ((const uint32_t*)c->data)[row]);
    } else if (c->kind == 2) {
      to = pack_word(to, ((const uint16_t*)c->data)[row]);
    } else if (c->kind == 1) {
      to = pack_word(to, ((const uint8_t*)c->data)[row]);
    } else if (c->kind == 16) {
      const uint64_t* words = (const uint64_t*)c->data + 2 * row;
      to = pack_word(pack_word(to, words[0]), words[1]);
    } else if (!(to = pack_nested(to, end, c, row))) {
      return NULL;
    }
  }
  return to;
}

static uint8_t* pack_nested(uint8_t* to, const uint8_t* end, const ds_pack_column* column,
                            size_t row) {
  const ds_pack_column* children = column + column->first_child;
  if (column->kind == kStruct)
    return pack_values(pack_word(to, 0), end, children, column->children, row);
  const uint64_t first = ((const uint64_t*)column->data)[2 * row],
                 length = ((const uint64_t*)column->data)[2 * row + 1];
  to = pack_word(to, length);
  for (uint64_t i = 0; i < length && to; i++) to = pack_values(to, end, children, 1, first + i);
  return to;
}

static inline __attribute__((always_inline)) size_t pack_row(uint8_t* to, size_t room,
                                                             const ds_pack_column* columns,
                                                             int32_t count, uint64_t hash,
                                                             size_t row) {
  if (room < kRecordHead) return 0;
  const uint8_t* end = pack_values(to + kRecordHead, to + room, columns, count, row);
  if (!end) return 0;
  const uint64_t head = hash >> 32 | (uint64_t)(end - to) << 32;
  memcpy(to, &head, sizeof head);
  return (size_t)(end - to);
}

size_t ds_pack_record(uint8_t* to, size_t room, const ds_pack_column* columns, int32_t count,
                      uint64_t hash, size_t row) {
  return pack_row(to, room, columns, count, hash, row);
}

size_t ds_pack_records(ds_pack_cursor* cursors, const ds_pack_column* columns, int32_t count,
                       const uint64_t* hashes, const uint32_t* rows, size_t row_count) {
  for (size_t i = 0; i < row_count; i++) {
    const uint64_t hash = hashes[rows[i]];
    ds_pack_cursor* cursor = &cursors[hash % kPartitionCount];
    const size_t size =
        pack_row(cursor->at, (size_t)(cursor->end - cursor->at), columns, count, hash, rows[i]);
    if (!size) return i;
    cursor->at += size;
    cursor->count++;
    // The partitions are too many for the processor to foresee, and a store that misses holds up
    // the rest.
    __builtin_prefetch(cursor->at + 64, 1);
    __builtin_prefetch(cursor->at + 128, 1);
  }
  return row_count;
}
