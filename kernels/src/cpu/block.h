// The host scans a block of rows at a time, which stays in the first-level cache.
constexpr u32 kBlockRows = 256;

// The deleted rows of a block. They are few as a rule, and a loop that tested each row's bit would
// not be vectorised, so the host evaluates a block whole and then takes them out.
struct Deleted {
  u32 count = 0;
  u16 rows[kDeletes ? kBlockRows + 2 : 1];

  // The bitmap is padded for the last block.
  DS_FN Deleted(const Args& args, u64 first, u64 block_rows) {
    if constexpr (kDeletes) {
      const u64 position = args.first_row + first, shift = position % 64;
      const u64* words = args.deleted + position / 64;
      for (u32 at = 0; at < block_rows; at += 64, ++words) {
        u64 bits = words[0] >> shift | words[1] << 1 << (63 - shift);
        if (block_rows - at < 64) bits &= (u64(1) << (block_rows - at)) - 1;
        u16* next = rows + count;
        count += __builtin_popcountll(bits);
        do {  // two at a time whether or not they are there, so that the branch is predictable
          for (int step = 0; step < 2; ++step, bits &= bits - 1) {
            *next++ = u16(at + __builtin_ctzll(bits | kSignBit));
          }
        } while (bits != 0);
      }
    }
  }
};

DS_COLD u32 fault_among(const Args& args, u64 begin, u64 end) {
  u32 fault = 0;
  for (u64 i = begin; i < end; ++i) fault = greater(fault, scan_row(args, i).fault);
  return fault;
}

// Returns the fault that counts, given that of some rows with the deleted ones among them.
DS_FN u32 live_fault(const Args& args, u32 fault, u64 begin, u64 end) {
  return kDeletes && fault != 0 ? fault_among(args, begin, end) : fault;
}

// Gathers the low bit of each of 64 aligned bytes, which have no other.
DS_FN u64 low_bits(const u8* bytes) {
  u64 bits = 0;
#ifdef __SSE2__
  typedef char Bytes __attribute__((vector_size(16), may_alias));
  for (u32 at = 0; at < 64; at += 16) {
    bits |= u64(u32(__builtin_ia32_pmovmskb128(-*reinterpret_cast<const Bytes*>(bytes + at))))
            << at;
  }
#else
  for (u32 at = 0; at < 64; at += 8) {
    u64 word;
    __builtin_memcpy(&word, bytes + at, 8);
    bits |= word * 0x0102040810204080 >> 56 << at;
  }
#endif
  return bits;
}

// Calls visit with each row of a block that is marked. The marks are aligned, and 0 or 1.
template <class Visit>
DS_FN void for_marked(const u8* marks, Visit visit) {
  for (u32 at = 0; at < kBlockRows; at += 64) {
    for (u64 bits = low_bits(marks + at); bits != 0; bits &= bits - 1) {
      visit(at + __builtin_ctzll(bits));
    }
  }
}

DS_FN u32 list_marked(const u8* marks, u16* __restrict list) {
  u32 count = 0;
  for_marked(marks, [&](u32 i) { list[count++] = u16(i); });
  return count;
}

// Lists the rows of a block that the filter keeps, and returns their number. Nothing else of the
// row program is computed here, so a filter that keeps few spares the rest for all the others.
DS_COLD u32 select_rows(const Args& own_args, u64 first, u64 rows, u16* __restrict selection,
                        u32& fault) {
  constexpr bool kStaged = kCheapTests && kCostlyTests;
  const Args args = own_args;
  alignas(64) u8 keeps[kBlockRows] = {};
  u32 worst = 0;
  for (u64 i = 0; i < rows; ++i) {
    const Row row = evaluate(args, first + i);
    worst = kStaged ? 0 : greater(worst, row.fault);
    keeps[i] = kStaged ? row.may_keep : row.keep;
  }
  const Deleted deleted(args, first, rows);
  for (u32 n = 0; n < deleted.count; ++n) keeps[deleted.rows[n]] = 0;
  fault = greater(fault, live_fault(args, worst, first, first + rows));
  const u32 listed = list_marked(keeps, selection);
  if constexpr (!kStaged) return listed;
  u32 count = 0;
  for (u32 n = 0; n < listed; ++n) {
    const Row row = evaluate(args, first + selection[n]);
    worst = greater(worst, row.fault);
    selection[count] = selection[n];
    count += row.keep;
  }
  fault = greater(fault, worst);
  return count;
}
