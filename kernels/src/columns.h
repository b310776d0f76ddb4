// Kernels that move a column's values about. They have no row program.

// Part of a run of codes, as source.Piece.
struct Piece {
  u32 row, bits, at;
};

struct Args {
  const u8* values;  // a column or a dictionary
  u64 width;         // of a value, in bytes
  u8* to;
  u64 count;  // of values to write
};

struct Frame {
  const u64* rows;  // for gather; the rest are for unpack
  const Piece* pieces;
  u64 piece_count;
  const u32* bits;
  u64 entries;
  u64 code_table;  // whether values holds 32-bit codes, to be cut to the width
  u64* damaged;    // set if a code is not below entries
};

template <class T>
DS_FN void move(const Args& args, u64 to, u64 from) {
  reinterpret_cast<T*>(args.to)[to] = load(reinterpret_cast<const T*>(args.values) + from);
}

DS_FN void move_value(const Args& args, u64 to, u64 from) {
  if (args.width == 1) move<u8>(args, to, from);
  if (args.width == 2) move<u16>(args, to, from);
  if (args.width == 4) move<u32>(args, to, from);
  if (args.width == 8) move<u64>(args, to, from);
  if (args.width == 16) {
    move<u64>(args, 2 * to, 2 * from);
    move<u64>(args, 2 * to + 1, 2 * from + 1);
  }
}

// Fetches some rows of a resident column.
DS_KERNEL(gather) {
  for (u64 i = thread_index(); i < args.count; i += thread_count()) {
    move_value(args, i, load(frame.rows + i));
  }
}

// Neighbouring rows mostly share a piece, so a warp's search takes one path and its loads coalesce.
DS_FN u32 packed_code(const Frame& frame, u32 row) {
  const Piece* piece = frame.pieces;
  for (u32 count = u32(frame.piece_count); count > 1; count -= count / 2) {
    if (load(&piece[count / 2].row) <= row) piece += count / 2;
  }
  const u32 bits = load(&piece->bits), at = load(&piece->at);
  if (bits == 0) return at;
  const u32 bit = at + (row - load(&piece->row)) * bits;
  const u64 window = u64(load(frame.bits + bit / 32 + 1)) << 32 | load(frame.bits + bit / 32);
  return u32(window >> bit % 32 & ((u64(1) << bits) - 1));
}

// Expands a page's runs of dictionary codes into a column: of the dictionary's values, or, with a
// code table or none at all, of codes.
DS_KERNEL(unpack) {
  for (u64 i = thread_index(); i < args.count; i += thread_count()) {
    u32 code = packed_code(frame, u32(i));
    if (code >= frame.entries) {
      fetch_max(frame.damaged, 1);
      code = 0;
    }
    if (args.values && !frame.code_table) {
      move_value(args, i, code);
      continue;
    }
    if (args.values) code = load(reinterpret_cast<const u32*>(args.values) + code);
    if (args.width == 1) args.to[i] = u8(code);
    if (args.width == 2) reinterpret_cast<u16*>(args.to)[i] = u16(code);
    if (args.width == 4) reinterpret_cast<u32*>(args.to)[i] = code;
  }
}
