// Searching and measuring UTF-8 text. Nothing here reads beyond a text, even one that is not UTF-8.

DS_FN bool starts_character(u8 byte) { return (byte & 0xc0) != 0x80; }

DS_FN i64 size_of(Text text) { return i64(text.size); }

DS_FN i64 characters(Text text) {
  u32 count = 0;
  for (u32 at = 0; at < u32(text.size); ++at) count += starts_character(text.bytes[at]);
  return count;
}

// The needle must end within the text.
DS_FN bool occurs_at(Text text, u64 at, Text needle) {
  return equal(Text{text.bytes + at, needle.size}, needle);
}

DS_FN bool starts_with(Text text, Text needle) {
  return needle.size <= text.size && occurs_at(text, 0, needle);
}

DS_FN bool ends_with(Text text, Text needle) {
  return needle.size <= text.size && occurs_at(text, text.size - needle.size, needle);
}

DS_FN bool contains(Text text, Text needle) {
  if (needle.size == 0) return true;
  const u8 first = needle.bytes[0], last = needle.bytes[needle.size - 1];
  for (u64 at = 0; at + needle.size <= text.size; ++at) {
    const bool likely = (text.bytes[at] == first) & (text.bytes[at + needle.size - 1] == last);
    if (likely && occurs_at(text, at, needle)) return true;
  }
  return false;
}

// A byte in lower case, and the size of what it stands for. Two letters beyond ASCII have their
// lower case within it: the dotted capital I, and the sign for kelvin.
struct Lowered {
  u8 byte;
  u32 size;
};

DS_FN Lowered lowered(Text text, u32 at) {
  const u8* bytes = text.bytes + at;
  if (bytes[0] < 0x80) return {u8(bytes[0] + 32 * (u8(bytes[0] - 'A') < 26)), 1};
  if (bytes[0] == 0xc4 && at + 1 < text.size && bytes[1] == 0xb0) return {'i', 2};
  if (bytes[0] == 0xe2 && at + 2 < text.size && bytes[1] == 0x84 && bytes[2] == 0xaa)
    return {'k', 3};
  return {bytes[0], 1};
}

// The escape is a byte, or -1. Only the latest % ever needs to take more of the text, so matching
// needs no stack, and at most the product of the sizes in steps. A Prefix need only match the
// start.
template <bool Prefix = false, bool Lower = false>
DS_FN bool like(Text text, Text pattern, i32 escape) {
  const u32 size = u32(text.size), end = u32(pattern.size);
  u32 at = 0, next = 0;
  u32 after_percent = 0, retry_at = 0;  // the first is 0 until there is a %
  while (at < size && !(Prefix && next == end)) {
    const bool escaped = next + 1 < end && pattern.bytes[next] == escape;
    const i32 wanted = next < end ? pattern.bytes[next + escaped] : -1;
    const Lowered given = Lower ? lowered(text, at) : Lowered{text.bytes[at], 1};
    if (wanted == '%' && !escaped) {
      if (++next == end) return true;
      after_percent = next;
      retry_at = at;
    } else if (wanted == '_' && !escaped) {
      ++next;
      for (++at; at < size && !starts_character(text.bytes[at]);) ++at;
    } else if (wanted == given.byte) {
      next += 1 + escaped;
      at += given.size;
    } else if (after_percent != 0) {
      next = after_percent;
      at = ++retry_at;
    } else {
      return false;
    }
  }
  while (next < end && pattern.bytes[next] == '%') ++next;
  return next == end;
}

// The pattern is in lower case, and in ASCII.
DS_FN bool ilike(Text text, Text pattern) { return like<false, true>(text, pattern, -1); }

// Reports whether the pattern ends with an escape of nothing, and matching gets as far as that.
DS_FN bool meets_lone_escape(Text text, Text pattern, i32 escape) {
  u64 run = 0;
  while (run < pattern.size && pattern.bytes[pattern.size - 1 - run] == escape) ++run;
  return run % 2 == 1 && like<true>(text, {pattern.bytes, pattern.size - 1}, escape);
}

// Mirrors hashText in textset.go.
DS_FN u64 hash_text(Text text) {
  u64 hash = text.size;
  const auto mix = [&](u64 word) {
    hash = ((hash << 32 | hash >> 32) ^ word) * 0x9e3779b97f4a7c15;
  };
  if (text.size < 8) {
    for (u32 at = 0; at < text.size; ++at) mix(text.bytes[at]);
    return hash;
  }
  for (u64 at = 0; at + 8 < text.size; at += 8) mix(ordered_bytes(text.bytes + at));
  mix(ordered_bytes(text.bytes + text.size - 8));
  return hash;
}

// Probes a hash table linearly. Each slot holds 1 + the number of an entry, or 0, as the result
// does.
DS_FN u32 find_text(Text text, u64 slot_bits, const u32* slots, const u32* offsets,
                    const u8* bytes) {
  const u64 mask = (u64(1) << slot_bits) - 1;
  for (u64 at = hash_text(text) >> (64 - slot_bits);; at = (at + 1) & mask) {
    const u32 number = load(slots + at);
    if (number == 0 || equal(text, load_text(offsets, bytes, number - 1))) return number;
  }
}
