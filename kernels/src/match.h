// Filters and joins.
//
// `match` takes a chunk's rows through the joins in turn, and through each conjunct of the filter
// as soon as that has its columns. It lists the tuples that come out, and the other kernels take
// those for their rows. So they are the same with joins as without, even where keys repeat.

namespace matching {

struct Status {
  u64 fault;   // the number of the check that some tuple failed, or 0
  u64 tuples;  // beyond the list's room if some did not fit
};

struct Frame {
  Status* status;
  u64 begin, end;  // the rows to work on
  u32* list;
};

DS_FN bool is_deleted(const Args& args, u64 row) {
  const u64 position = args.first_row + row;
  return kScanDeletes && (load(args.deleted + position / 64) >> position % 64 & 1);
}

DS_FN bool passes(Outcome outcome, u32& fault) {
  fault = greater(fault, outcome.fault);
  return outcome.passes;
}

template <int J>
DS_FN u32 find_entry(const Args& args, const Tuple& t, u32& fault) {
  constexpr bool kHashed = join_of(J).hashed;
  auto key = probe(args, t, Index<J>());
  fault = greater(fault, key.fault);
  return entry_of<kHashed>(directory(args, Index<J>()), key);
}

// Whether a join keeps a row that is not paired with a partner.
DS_FN constexpr bool keeps_alone(JoinKind kind, bool has_partner) {
  return kind == JoinKind::kMark ||
         (has_partner ? kind == JoinKind::kSemi
                      : kind == JoinKind::kLeft || kind == JoinKind::kAnti);
}

// Calls emit with each tuple that join J makes of one, whose key has this entry.
template <int J, class Emit>
DS_FN void join_tuple(const Args& args, Tuple t, u32 entry, u32& fault, Emit emit) {
  constexpr Join join = join_of(J);
  constexpr bool kPairs = join.kind == JoinKind::kInner || join.kind == JoinKind::kLeft;
  const u32* starts = directory(args, Index<J>()).starts;
  u32 row = join.repeats ? load(starts + entry) : entry;
  const u32 end = join.repeats ? load(starts + entry + 1) : entry + (entry != 0);
  bool has_partner = false;
  for (; row < end && (kPairs || !has_partner); ++row) {
    t.at[J + 1] = row;
    if (!passes(condition(args, t, Index<J>()), fault)) continue;
    has_partner = true;
    if constexpr (kPairs) emit(t);
  }
  t.at[J + 1] = has_partner;
  if constexpr (join.kind != JoinKind::kInner) {
    if (keeps_alone(join.kind, has_partner)) emit(t);
  }
}

}  // namespace matching
