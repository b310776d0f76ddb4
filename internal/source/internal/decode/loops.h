// The hot loops of decoding. Every array has 128 bytes of slack after it, which a loop may read
// and, in its output, overwrite. A width is the bytes of one element. `vector` permits AVX2.

#ifndef DUCKSPLIT_SOURCE_LOOPS_H
#define DUCKSPLIT_SOURCE_LOOPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A position in Parquet's mixture of repeated and bit-packed runs.
typedef struct {
  uint64_t next;   // byte offset of the next run's header
  uint64_t left;   // values left in the current run
  uint64_t bit;    // packed: bit offset of the next value
  uint32_t value;  // repeated: the value
  uint32_t bits;   // of each value, at most 32
  bool packed;
} ds_runs;

enum { DS_OK, DS_SHORT, DS_RANGE };

// Reads n values, which must be below limit, as elements of width 1, 2 or 4. A null dst skips them.
int ds_read_runs(ds_runs* runs, const uint8_t* src, size_t size, uint8_t* dst, size_t width,
                 size_t n, uint64_t limit, bool vector);

// Part of a run. It starts at a row, and either repeats the value `at`, if bits is 0, or has values
// of that many bits from bit `at` on.
typedef struct {
  uint32_t row, bits, at;
} ds_piece;

// Passes over n values, and lists their runs, counting rows from `row` and bits from that of byte
// `from` of src. Returns how many there are, or 0 if they are damaged or more than room.
size_t ds_list_runs(ds_runs* runs, const uint8_t* src, size_t size, size_t n, uint32_t row,
                    int64_t from, ds_piece* pieces, size_t room);

// Sets dst[i] to table[codes[i]]. Codes are below entries.
void ds_look_up(uint8_t* dst, size_t width, const uint8_t* table, size_t entries,
                const uint8_t* codes, size_t code_width, size_t n, bool vector);

// Moves the first `values` elements of data to the rows that are valid, and zeroes the others.
void ds_spread(uint8_t* data, size_t width, size_t values, const uint8_t* valid, size_t rows);

// Copies up to n byte arrays, each after its four bytes of length, to dst from offset `used`, and
// notes where each ends. Returns how many: it stops at one that passes `room` or the end of src.
size_t ds_copy_arrays(uint8_t* dst, size_t used, size_t room, uint32_t* ends, size_t n,
                      const uint8_t* src, size_t size);

// Decompresses Snappy's elements, and returns whether they were valid and gave exactly n bytes.
bool ds_snappy(uint8_t* dst, size_t n, const uint8_t* src, size_t size, bool vector);

// Integers of 128 bits in two halves, the low one first.
typedef struct {
  uint64_t min[2], max[2];
  int64_t base;
} ds_bounds;

enum { DS_SIGNED, DS_UNSIGNED, DS_BIG_ENDIAN };

// Stores each integer less the base, and returns whether all were within the bounds. Integers have
// 1, 4 or 8 bytes, or up to 16 if big-endian.
bool ds_narrow(uint8_t* dst, size_t width, const uint8_t* src, size_t size, int form, size_t n,
               const ds_bounds* bounds, bool vector);

// Returns whether some bytes are UTF-8. They need no slack.
bool ds_valid_utf8(const uint8_t* text, size_t n, bool vector);

// The next two need no slack. Their `valid` is null, or has 0 for each integer that does not count
// and 1 for the others.

typedef struct {
  uint64_t least, greatest;
} ds_extent;

// The extent of unsigned integers of up to 8 bytes, after flipping some of their bits. If none
// counts, least is above greatest.
ds_extent ds_measure(const uint8_t* src, size_t size, uint64_t flip, const uint8_t* valid, size_t n,
                     bool vector);

// Stores the low bytes of each integer less the base, or zero if it does not count.
void ds_shift(uint8_t* dst, size_t width, const uint8_t* src, size_t size, uint64_t base,
              const uint8_t* valid, size_t n, bool vector);

#endif
