// Packs rows of DuckDB's flat vectors into records, whose form pack.go describes.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
  kRecordHead = 8,
  kNullMark = 0xFF,
  // This plus a short text's length stands for the word of that length.
  kShortMark = 0x10,
  kPartitionCount = 256,
};

// The kinds of column that are not plain bytes. Those have their width for a kind.
enum { kStruct = 0, kText = -1, kList = -2 };

// A column's children, if it has any, are consecutive, and start so many columns after it.
typedef struct {
  int32_t kind, children, first_child;
  const void* data;
  const uint64_t* valid;
} ds_pack_column;

// The free part of a partition's open page, and the number of records before it.
typedef struct {
  uint8_t *at, *end;
  size_t count;
} ds_pack_cursor;

// Writes a row's record, and returns its length, or 0 if there may not be room.
size_t ds_pack_record(uint8_t* to, size_t room, const ds_pack_column* columns, int32_t count,
                      uint64_t hash, size_t row);

// Writes rows' records at their partitions' cursors, until one has no room. Returns how many it
// wrote.
size_t ds_pack_records(ds_pack_cursor* cursors, const ds_pack_column* columns, int32_t count,
                       const uint64_t* hashes, const uint32_t* rows, size_t row_count);
