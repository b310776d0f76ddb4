// A stable radix sort of records, the least significant digit first. It has no row program.
//
// The records stay where they are. What is sorted is pairs of a key and a record's number, where
// the key holds as many of the records' words as fit, each cut down to its distance from the least.
// A pass cuts the pairs into tiles. It counts each tile's digits, sums the counts, and has each
// tile scatter its pairs in order.

struct Args {
  u64* keys;
  u32* order;
  u64* to_keys;
  u32* to_order;
  u64 count;  // of pairs
  u64 tiles;
  u32* counts;  // [digit][tile], and then each digit's total
};

struct Frame {
  u64 begin, end;    // the pairs, tiles or digits to work on
  u64 shift;         // of a digit or a word in the key
  const u64* words;  // one word of record 0
  u64 stride;        // the words in a record
  u64 base;          // the least of those words, or for list the first number
  u64* extent;       // the complement of the least word, and the greatest
};

DS_FN u64 tile_start(const Args& args, u64 tile) { return args.count * tile / args.tiles; }

DS_KERNEL(extent) {
  u64 least = ~u64(0), greatest = 0;
  for (u64 i = frame.begin + thread_index(); i < frame.end; i += thread_count()) {
    const u64 word = load(frame.words + i * frame.stride);
    least = lesser(least, word);
    greatest = greater(greatest, word);
  }
  fetch_max(frame.extent, ~least);
  fetch_max(frame.extent + 1, greatest);
}

// Numbers consecutive records.
DS_KERNEL(list) {
  for (u64 i = frame.begin + thread_index(); i < frame.end; i += thread_count()) {
    args.order[i] = u32(frame.base + i - frame.begin);
  }
}

// Puts a word of each record into its key. The word at shift 0 comes first, and replaces the key.
DS_KERNEL(pack_digits) {
  for (u64 i = frame.begin + thread_index(); i < frame.end; i += thread_count()) {
    const u64 distance = load(frame.words + args.order[i] * frame.stride) - frame.base;
    args.keys[i] = frame.shift == 0 ? distance : args.keys[i] | distance << frame.shift;
  }
}
