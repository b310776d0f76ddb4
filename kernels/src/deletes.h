// What a scan sees of a row. A deleted one is evaluated with the rest, and then is neither kept nor
// counted as a failure. Bit p of the table's bitmap is set if the row at position p is deleted.
DS_FN Row scan_row(const Args& args, u64 i) {
  const u64 position = args.first_row + i;
  Row row = evaluate(args, i);
  if (kDeletes && (load(args.deleted + position / 64) >> position % 64 & 1)) {
    row.keep = false;
    row.fault = 0;
  }
  return row;
}
