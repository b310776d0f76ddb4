DS_KERNEL(count_distinct) {
  const bool cached = is_cached(frame);
  u64 admitted = 0;
  for (u64 i = frame.begin; i < frame.end; ++i) {
    const u64* record = frame.records + i * kRecordWords;
    if (!kPresence && !cached && i + kPrefetchRows < frame.end) {
      const Counted later = counted(args, record + kPrefetchRows * kRecordWords);
      prefetch_slot(frame, home_of_record(frame, later.words));
    }
    for_counted(args, record,
                [&](const Counted& group) { absorb_record(args, frame, group.words, admitted); });
  }
  frame.status->groups += admitted;
}
