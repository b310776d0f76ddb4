// Deleted rows. They are scanned with the rest, and then are neither kept nor counted as failures.
// Bit p of the table's bitmap is set if the row at position p is one.

DS_FN Row unless_deleted(Row row, bool deleted) {
  row.keep &= !deleted;
  row.fault &= u32(deleted) - 1;
  return row;
}

// What a scan sees of a row.
DS_FN Row scan_row(const Args& args, u64 i) {
  if constexpr (!kDeletes) return evaluate(args, i);
  const u64 position = args.first_row + i;
  return unless_deleted(evaluate(args, i), load(args.deleted + position / 32) >> position % 32 & 1);
}
