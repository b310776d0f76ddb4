// Reading the bytes of pages, which have no alignment and may be damaged. Every buffer of them has
// 24 bytes to spare at its end.

// Returns `count` bits, at most 64, from a bit of some bytes on.
DS_FN u64 bits_at(const u8* bytes, u64 bit, u32 count) {
  const u64 address = reinterpret_cast<u64>(bytes) + bit / 8;
  const u64* words = reinterpret_cast<const u64*>(address & ~u64(7));
  const u32 shift = address % 8 * 8 + bit % 8;
  u64 bits = load(words) >> shift;
  if (shift + count > 64) bits |= load(words + 1) << (64 - shift);
  return count < 64 ? bits & ((u64(1) << count) - 1) : bits;
}

// What is still to be read. Nothing beyond it is ever taken: the attempt sets `failed` instead.
struct Bytes {
  const u8* at;
  u32 left;
  bool failed;

  DS_FN Bytes take(u64 size) {
    if (size > left) failed = true, size = 0;
    const Bytes taken = {at, u32(size), failed};
    at += size, left -= size;
    return taken;
  }

  // A little-endian integer.
  DS_FN u64 number(u32 size) {
    const Bytes taken = take(size);
    return bits_at(taken.at, 0, 8 * taken.left);
  }

  // An integer of seven bits to the byte, which must fit `bits`.
  DS_FN u64 varint(u32 bits) {
    u64 value = 0;
#pragma unroll 1
    for (u32 shift = 0; shift < bits; shift += 7) {
      const u64 byte = number(1);
      value |= (byte & 127) << shift;
      if (byte < 128 && (bits - shift >= 7 || byte >> (bits - shift) == 0)) return value;
    }
    failed = true;
    return 0;
  }

  DS_FN u64 zigzag() {
    const u64 n = varint(64);
    return n >> 1 ^ -(n & 1);
  }
};

// The words that say that a kernel has met something wrong. Each kernel has its own, so all the
// threads of a later one see the same.
struct Status {
  u64 walked, linked, decoded;
};

// The structures in kernels/pages.go mirror these.

enum class Codec : u64 { kStored, kSnappy, kLz4 };

// Compressed bytes that expand on their own.
struct Block {
  Codec codec;
  u64 in, in_size, out, out_size;
  u64 first_tile;
};

enum class Encoding : u64 {
  kPlain,
  kCodes,
  kPlainBits,
  kRunsOfBits,
  kDelta,
  kByteStreams,
  kDeltaLengths,
};

constexpr i64 kNoLevels = -1, kPrefixedLevels = -2;

struct Page {
  u64 column;
  u64 at, size;  // in the expanded bytes
  Encoding encoding;
  i64 level_bytes;
  i64 first_row;   // which may lie outside the chunk, as a dictionary's does
  u64 count;       // of rows, or of a dictionary's entries
  u64 first_slot;  // in the ranks and the numbers
  u64 first_text;  // among those of its column's pages
};

enum class Form : u64 { kSigned, kUnsigned, kBigEndian, kFloat, kCode, kText, kBlob };

struct Column {
  Form form;
  u64 size, width;  // of a value as it is stored, and as it is written
  u64 least[2], greatest[2], base;
  const u8* table;
  u64 entries;
  u8 *data, *valid;
  u32* offsets;
};

// Where the chain of a block's elements goes from some byte, and how many bytes they make.
struct Hop {
  u32 to, made;
};

struct Args {
  const u8* in;
  const Block* blocks;
  const Page* pages;
  const Column* columns;
  u64 block_count, tile_count, page_count, out_size, rows;
  Status* status;
  Hop *exits, *entries;
  u32* sources;
  u8* out;
  u32* ranks;
  u64* numbers;
};

struct Frame {};
