// Top-k: sort keys, and the kernels that both targets run alike.
//
// A row's sort key is a string of words, ending in its position, such that rows rank as their keys
// compare word by word. No key is a prefix of another. `scan` lists the rows of a chunk that rank
// before the threshold, which is the key of the k-th row so far. If they are more than k, the host
// has `spread`, `histogram` and `partition` narrow them down by radix selection, a byte at a time.

constexpr u32 kBins = 256;

struct Status {
  u64 fault;        // the number of the check that some row failed, or 0
  u64 chosen;       // the length of Frame::chosen
  u64 tied;         // the length of Frame::tied
  u64 key_words;    // the length of Frame::keys; beyond its room if some did not fit
  u64 ones, zeros;  // the bits that are set, and clear, in some row's word
  u64 bins[kBins];
};

struct Frame {
  Status* status;
  u64 begin, end;        // the rows of the chunk, or the entries of `rows`, to work on
  const u64* threshold;  // null until k rows are known
  const u32* rows;
  u64 word, shift, bin;  // a byte of the key, and the value at which to partition
  u32* chosen;
  u32* tied;
  u64* keys;  // each key after its length
  u64 key_room;
};

// Text is cut into pieces of seven bytes. The eighth says how many of them count, or that more
// pieces follow.
constexpr u32 kPieceBytes = 7;

DS_FN u64 text_piece(Text text, u64 start) {
  const u64 rest = text.size - start;
  if (rest > kPieceBytes) return (ordered_bytes(text.bytes + start) & ~0xffull) | (kPieceBytes + 1);
  u64 piece = rest;
  for (u32 i = 0; i < rest; ++i) piece |= u64(text.bytes[start + i]) << (56 - 8 * i);
  return piece;
}

// The first word for term S of the order. It alone decides most comparisons.
template <int S>
DS_FN u64 leading_word(const Row& row) {
  constexpr SortKey key = sort_of(S);
  const Cell value = row.sort[S];
  const u64 flip = key.descending ? ~u64(0) : 0, null_word = key.nulls_first ? 0 : ~u64(0);
  u64 word = value.low;
  if constexpr (key.form == SortForm::kWide) word = ordered_integer(value.high);
  if constexpr (key.form == SortForm::kText) word = text_piece(text_of(value), 0);
  return unless(key.nullable && value.null, word ^ flip ^ null_word) ^ null_word;
}

// Gives take() the words of a row's key, for as long as it returns true.
template <class Take>
DS_FN void walk_key(const Args& args, u32 i, Take take) {
  const Row row = evaluate(args, i);
  bool more = true;
  unrolled<kSortKeys>(DS_EACH(s) {
    constexpr SortKey key = sort_of(DS_INDEX(s));
    const Cell value = row.sort[DS_INDEX(s)];
    const u64 flip = key.descending ? ~u64(0) : 0;
    more = more && take(leading_word<DS_INDEX(s)>(row));
    if constexpr (key.nullable) more = more && take(value.null != key.nulls_first);
    if (key.nullable && value.null) return;
    if constexpr (key.form == SortForm::kWide) more = more && take(value.low ^ flip);
    if constexpr (key.form == SortForm::kText) {
      for (u64 start = kPieceBytes; more && start < value.high; start += kPieceBytes) {
        more = take(text_piece(text_of(value), start) ^ flip);
      }
    }
  });
  if (more) take(args.first_row + i);
}

DS_FN u64 key_word(const Args& args, u32 row, u64 index) {
  u64 found = 0;
  walk_key(args, row, [&](u64 word) {
    found = word;
    return index-- > 0;
  });
  return found;
}

DS_FN u32 key_byte(const Args& args, const Frame& frame, u32 row) {
  return key_word(args, row, frame.word) >> frame.shift & (kBins - 1);
}

DS_FN u64 leading_threshold(const Frame& frame) {
  return frame.threshold ? load(frame.threshold) : ~u64(0);
}

// Lists a kept row as tied if it ranks before the threshold.
DS_FN void offer(const Args& args, const Frame& frame, u32 row) {
  bool before = true;
  if (const u64* threshold = frame.threshold) {
    walk_key(args, row, [&](u64 word) {
      const u64 other = load(threshold++);
      before = word < other;
      return word == other;
    });
  }
  if (before) frame.tied[fetch_add(&frame.status->tied, 1)] = row;
}

// Finds the bits in which the rows' words differ, so that no pass is spent on the others.
DS_KERNEL(spread) {
  u64 ones = 0, zeros = 0;
  for (u64 i = frame.begin + thread_index(); i < frame.end; i += thread_count()) {
    const u64 word = key_word(args, frame.rows[i], frame.word);
    ones |= word;
    zeros |= ~word;
  }
  if (ones != 0) fetch_or(&frame.status->ones, ones);
  if (zeros != 0) fetch_or(&frame.status->zeros, zeros);
}

// Chooses the rows in bins before frame.bin, and lists those in it as still tied.
DS_KERNEL(partition) {
  for (u64 i = frame.begin + thread_index(); i < frame.end; i += thread_count()) {
    const u32 row = frame.rows[i], bin = key_byte(args, frame, row);
    if (bin < frame.bin) frame.chosen[fetch_add(&frame.status->chosen, 1)] = row;
    if (bin == frame.bin) frame.tied[fetch_add(&frame.status->tied, 1)] = row;
  }
}

DS_KERNEL(export_keys) {
  for (u64 i = frame.begin + thread_index(); i < frame.end; i += thread_count()) {
    u64 length = 0;
    walk_key(args, frame.rows[i], [&](u64) { return ++length != 0; });
    const u64 at = fetch_add(&frame.status->key_words, 1 + length);
    if (at + 1 + length > frame.key_room) continue;
    u64* to = frame.keys + at;
    *to = length;
    walk_key(args, frame.rows[i], [&](u64 word) {
      *++to = word;
      return true;
    });
  }
}
