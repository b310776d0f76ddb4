// Parquet's encodings, each read by one block of threads. All of them read the headers, and so take
// the same branches, and share out the values that lie between.

// Replaces each of n numbers with the sum of those before it, and returns the sum of all.
template <class T>
DS_FN u64 sum_before(T* numbers, u32 n) {
  __shared__ u64 sums[kBlockThreads];
  const u32 each = (n + kBlockThreads - 1) / kBlockThreads;
  const u32 begin = lesser(threadIdx.x * each, n), end = lesser(begin + each, n);
  u64 own = 0;
  __syncthreads();
  for (u32 i = begin; i < end; ++i) own += numbers[i];
  u64 sum = sums[threadIdx.x] = own;
  for (u32 step = 1; step < kBlockThreads; step *= 2) {
    __syncthreads();
    if (threadIdx.x >= step) sum += sums[threadIdx.x - step];
    __syncthreads();
    sums[threadIdx.x] = sum;
  }
  sum -= own;
  for (u32 i = begin; i < end; ++i) {
    const T number = numbers[i];
    numbers[i] = T(sum), sum += number;
  }
  __syncthreads();
  return sums[kBlockThreads - 1];
}

// Reads n values from repeated and bit-packed runs.
template <class T>
DS_FN void read_runs(Bytes& in, u32 bits, u32 n, T* to) {
  for (u32 done = 0; done < n && !in.failed;) {
    const u64 header = in.varint(35);
    const bool packed = header & 1;
    const u64 size = packed ? (header >> 1) * bits : (bits + 7) / 8;
    // Some writers leave out the padding of the last run.
    const Bytes run = in.take(packed ? lesser(size, u64(in.left)) : size);
    u64 length = packed ? 8 * (header >> 1) : header >> 1;
    if (run.left < size) length = 8 * u64(run.left) / bits;
    const u32 count = lesser(length, u64(n - done));
    for (u32 i = threadIdx.x; i < count; i += kBlockThreads) {
      to[done + i] =
          packed ? bits_at(run.at, u64(i) * bits, bits) : bits_at(run.at, 0, 8 * run.left);
    }
    done += count;
  }
  __syncthreads();
}

// Reads n integers that are stored as deltas, and no more, into to[1] and on.
DS_FN void read_deltas(Bytes& in, u32 n, u64* to) {
  if (n == 0) return;
  const u32 block_size = in.varint(31), miniblocks = in.varint(28), all = in.varint(31);
  const u64 first = in.zigzag();
  in.failed |= all != n || block_size == 0 || miniblocks == 0 || block_size % (8 * miniblocks) != 0;
  if (threadIdx.x == 0) to[0] = first, to[n] = 0;
  for (u32 done = 1; done < n && !in.failed;) {
    const u64 least = in.zigzag();
    for (Bytes widths = in.take(miniblocks); widths.left > 0 && done < n && !in.failed;) {
      const u32 bits = widths.number(1), size = block_size / miniblocks,
                count = lesser(size, n - done);
      const Bytes packed = in.take(lesser(u64(size) / 8 * bits, u64(in.left)));
      in.failed |= bits > 64 || u64(count) * bits > 8 * u64(packed.left);
      for (u32 i = threadIdx.x; i < count && !in.failed; i += kBlockThreads) {
        to[done + i] = least + bits_at(packed.at, u64(i) * bits, bits);
      }
      done += count;
    }
  }
  sum_before(to, n + 1);
}

// Text stays where it lies among the expanded bytes. Text number i is from offsets[2 * i] to the
// next offset, so the odd entries of the column are whatever lies between.

// Finds n texts that each follow their length. One thread must do that, so the others fetch for it.
DS_FN void find_plain_texts(Bytes& in, const u8* origin, u32 n, u32* offsets) {
  constexpr u32 kWindowBytes = 16 << 10;
  __shared__ u8 window[kWindowBytes];
  __shared__ u32 found, passed;
  for (u32 done = 0; done < n && !in.failed;) {
    const u32 size = lesser(in.left, kWindowBytes);
    for (u32 i = threadIdx.x; i < size; i += kBlockThreads) window[i] = load(in.at + i);
    __syncthreads();
    if (threadIdx.x == 0) {
      u32 at = 0, i = done;
      for (; i < n && at + 4 <= size; ++i) {
        const u32 length =
            window[at] | window[at + 1] << 8 | window[at + 2] << 16 | window[at + 3] << 24;
        if (length > in.left - at - 4) break;
        offsets[2 * i] = in.at - origin + at + 4, at += 4 + length;
        offsets[2 * i + 1] = in.at - origin + at;
      }
      found = i, passed = at;
    }
    __syncthreads();
    in.failed |= found == done;
    done = found, in.take(passed);
  }
}

// Finds n texts that follow all their lengths.
DS_FN void find_adjacent_texts(Bytes& in, const u8* origin, u32 n, u32* offsets, u64* numbers) {
  if (n == 0) return;
  read_deltas(in, n, numbers);
  for (u32 i = threadIdx.x; i < n; i += kBlockThreads) numbers[1 + i] = u32(numbers[1 + i]);
  if (threadIdx.x == 0) numbers[n + 1] = 0;
  const u32 start = in.at - origin;
  in.take(sum_before(numbers + 1, n + 1));
  for (u32 i = threadIdx.x; i < n; i += kBlockThreads) {
    offsets[2 * i] = start + numbers[1 + i], offsets[2 * i + 1] = start + numbers[2 + i];
  }
}

DS_FN bool is_utf8(const u8* text, u32 size) {
  for (u32 at = 0; at < size;) {
    const u32 lead = load(text + at++);
    if (lead < 0x80) continue;
    const u32 more = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
    if (lead < 0xC2 || lead > 0xF4 || more > size - at) return false;
    u32 point = lead & 0x3F >> more;
    for (u32 i = 0; i < more; ++i) {
      const u32 byte = load(text + at++);
      if (byte >> 6 != 2) return false;
      point = point << 6 | (byte & 0x3F);
    }
    const u32 least = more == 1 ? 0x80 : more == 2 ? 0x800 : 0x10000;
    if (point < least || point > 0x10FFFF || point >> 11 == 0xD800 >> 11) return false;
  }
  return true;
}
