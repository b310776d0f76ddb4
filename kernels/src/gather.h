// Fetches some rows of a resident column. This kernel has no row program.

struct Args {
  const u8* column;
  u64 width;  // of a value, in bytes
};

struct Frame {
  const u64* rows;
  u64 count;
  u8* values;
};

template <class T>
DS_FN void gather_values(const Args& args, const Frame& frame, u64 words) {
  for (u64 i = thread_index(); i < frame.count * words; i += thread_count()) {
    const u64 from = load(frame.rows + i / words) * words + i % words;
    reinterpret_cast<T*>(frame.values)[i] = load(reinterpret_cast<const T*>(args.column) + from);
  }
}

DS_KERNEL(gather) {
  if (args.width == 1) gather_values<u8>(args, frame, 1);
  if (args.width == 2) gather_values<u16>(args, frame, 1);
  if (args.width == 4) gather_values<u32>(args, frame, 1);
  if (args.width == 8) gather_values<u64>(args, frame, 1);
  if (args.width == 16) gather_values<u64>(args, frame, 2);
}
