// Turns expanded pages into the columns of a chunk, and checks each value as the host's reader
// does. A block of threads takes a page: first its levels, then what must be read in order, then
// its rows.

// A page once the places of its values are known.
struct Values {
  Page page;
  Column column;
  Bytes bytes;
  u32 count;     // of those that are not NULL
  u32* ranks;    // how many come before each row, and before the end; null if no row is NULL
  u64* numbers;  // of the encodings that have no fixed places
};

// Returns false, in every thread, if the levels are damaged.
DS_FN bool read_levels(Values& v, u32* ranks) {
  if (v.page.level_bytes == kNoLevels) return true;
  const u64 size = v.page.level_bytes == kPrefixedLevels ? v.bytes.number(4) : v.page.level_bytes;
  Bytes levels = v.bytes.take(size), first = levels;
  const u64 header = first.varint(35);
  if (header % 2 == 0 && header / 2 >= v.count && first.number(1) == 1 && !first.failed)
    return true;
  read_runs(levels, 1, v.count, ranks);
  for (u32 i = threadIdx.x; i < v.count; i += kBlockThreads) levels.failed |= ranks[i] > 1;
  if (threadIdx.x == 0) ranks[v.count] = 0;
  if (__syncthreads_or(levels.failed)) return false;
  v.count = sum_before(ranks, v.count + 1), v.ranks = ranks;
  return true;
}

DS_FN bool is_text(const Column& column) { return column.form >= Form::kText; }

// Returns false, in some threads at least, if the page is damaged.
DS_FN bool find_values(Values& v, const u8* origin) {
  Bytes in = v.bytes;
  u32* offsets = v.column.offsets + 2 * v.page.first_text;
  u32 texts = 0;
  switch (v.page.encoding) {
    case Encoding::kCodes: {
      const u32 bits = in.left > 0 ? in.number(1) : 0;
      in.failed |= bits > 32;
      read_runs(in, bits, v.count, v.numbers);
      break;
    }
    case Encoding::kRunsOfBits:
      in.take(lesser(in.left, 4u));  // their length
      read_runs(in, 1, v.count, v.numbers);
      break;
    case Encoding::kPlainBits:
      in.take((v.count + 7) / 8);
      break;
    case Encoding::kDelta:
      read_deltas(in, v.count, v.numbers);
      break;
    case Encoding::kDeltaLengths:
      find_adjacent_texts(in, origin, texts = v.count, offsets, v.numbers);
      break;
    case Encoding::kByteStreams:
      in.failed |= in.left % v.column.size != 0;
      in.take(v.count * v.column.size);
      break;
    case Encoding::kPlain:
      if (is_text(v.column)) find_plain_texts(in, origin, texts = v.count, offsets);
      in.take(v.count * v.column.size);
  }
  __syncthreads();
  if (in.failed || !is_text(v.column) || v.page.encoding == Encoding::kCodes) return !in.failed;
  for (u32 i = threadIdx.x; i < v.page.count; i += kBlockThreads) {
    if (i >= texts) offsets[2 * i] = offsets[2 * i + 1] = v.page.at + v.page.size;
    if (v.column.form == Form::kText) {
      in.failed |= !is_utf8(origin + offsets[2 * i], offsets[2 * i + 1] - offsets[2 * i]);
    }
  }
  return !in.failed;
}

DS_FN u128 whole(const u64 (&halves)[2]) { return u128(halves[1]) << 64 | halves[0]; }

DS_FN u128 little_endian(const u8* bytes, u32 size) {
  const u64 halves[2] = {bits_at(bytes, 0, 8 * lesser(size, 8u)),
                         size > 8 ? bits_at(bytes, 64, 8 * (size - 8)) : 0};
  return whole(halves);
}

// Returns the bytes of value i, in the order of their significance.
DS_FN u128 stored_value(const Values& v, u32 i) {
  const u32 size = v.column.size;
  u128 value = 0;
  switch (v.page.encoding) {
    case Encoding::kRunsOfBits:
      return v.numbers[i];
    case Encoding::kPlainBits:
      return bits_at(v.bytes.at, i, 1);
    case Encoding::kDelta:
      return size == 4 ? u32(v.numbers[1 + i]) : v.numbers[1 + i];
    case Encoding::kByteStreams:
      for (u32 stream = size; stream-- > 0;) {
        value = value << 8 | load(v.bytes.at + stream * (v.bytes.left / size) + i);
      }
      return value;
    default:
      if (v.column.form != Form::kBigEndian) return little_endian(v.bytes.at + i * size, size);
      for (u32 at = 0; at < size; ++at) value = value << 8 | load(v.bytes.at + i * size + at);
      return value;
  }
}

// Returns value i in the chunk's form.
DS_FN u128 chunk_value(const Values& v, u32 i, bool& wrong) {
  const Column& c = v.column;
  if (v.page.encoding == Encoding::kCodes) {
    const u64 code = v.numbers[i];
    wrong |= code >= c.entries;
    if (wrong || c.form == Form::kCode) return code;
    return is_text(c) ? 2 * code : little_endian(c.table + code * c.width, c.width);
  }
  if (is_text(c)) return 2 * (v.page.first_text + i);
  u128 value = stored_value(v, i);
  if (c.form == Form::kFloat) return value;
  if (c.form != Form::kUnsigned) {
    const u128 sign = u128(1) << (8 * c.size - 1);
    value = (value ^ sign) - sign;
  }
  wrong |= value - whole(c.least) > whole(c.greatest) - whole(c.least);
  return value - c.base;
}

DS_FN void store_value(const Column& c, u64 row, u128 value) {
  if (c.width == 1) c.data[row] = u8(value);
  if (c.width == 2) reinterpret_cast<u16*>(c.data)[row] = u16(value);
  if (c.width == 4) reinterpret_cast<u32*>(c.data)[row] = u32(value);
  if (c.width >= 8) reinterpret_cast<u64*>(c.data)[row * c.width / 8] = u64(value);
  if (c.width == 16) reinterpret_cast<u64*>(c.data)[2 * row + 1] = u64(value >> 64);
}

DS_FN bool decode_page(const Args& args, const Page& page) {
  Values v = {page,
              args.columns[page.column],
              {args.out + page.at, u32(page.size), false},
              u32(page.count),
              nullptr,
              args.numbers + page.first_slot};
  if (!read_levels(v, args.ranks + page.first_slot) || !find_values(v, args.out)) return false;
  bool wrong = false;
  const i64 end = lesser(page.first_row + i64(page.count), i64(args.rows));
  for (i64 row = greater(page.first_row, i64(0)) + threadIdx.x; row < end; row += kBlockThreads) {
    const u32 i = row - page.first_row, rank = v.ranks ? v.ranks[i] : i;
    const bool present = !v.ranks || v.ranks[i + 1] != rank;
    if (v.column.valid) v.column.valid[row] = present;
    wrong |= !present && !v.column.valid;
    store_value(v.column, row, present ? chunk_value(v, rank, wrong) : 0);
  }
  return !wrong;
}

// There are seldom more pages than multiprocessors, so a block may have all the registers it wants.
extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    decode(const __grid_constant__ Args args, const __grid_constant__ Frame) {
  if (args.status->walked || args.status->linked) return;
  for (u32 i = blockIdx.x; i < args.page_count; i += gridDim.x) {
    if (!decode_page(args, args.pages[i])) fetch_max(&args.status->decoded, 1);
    __syncthreads();
  }
}
