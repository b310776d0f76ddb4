// The primitives of the cuda target: portable CUDA, for compute capability 7.5 and up. Every
// kernel runs in one-dimensional blocks of kBlockThreads threads and loops over its input, so any
// number of blocks gives the same answer.

#define DS_KERNEL(name)                                       \
  extern "C" __global__ void __launch_bounds__(kBlockThreads) \
      name(const __grid_constant__ Args args, const __grid_constant__ Frame frame)

constexpr bool kConcurrent = true;
constexpr u32 kWarpThreads = 32;
constexpr u32 kWholeWarp = 0xffffffff;

DS_FN u64 thread_index() { return u64(blockIdx.x) * kBlockThreads + threadIdx.x; }
DS_FN u64 thread_count() { return u64(gridDim.x) * kBlockThreads; }

// Reads memory that no kernel writes.
template <class T>
DS_FN T load(const T* from) {
  return __ldg(from);
}

// Other warps cover a wait for memory.
DS_FN void prefetch(const void*) {}

DS_FN void copy_bytes(u8* to, const u8* from, u64 size) {
  for (u32 i = 0; i < size; ++i) to[i] = from[i];
}

// Reads a word that other threads change with atomics.
DS_FN u64 peek(const u64* from) { return *static_cast<const volatile u64*>(from); }

DS_FN u64 fetch_add(u64* to, u64 n) { return atomicAdd(to, n); }
DS_FN void fetch_or(u64* to, u64 bits) { atomicOr(to, bits); }
DS_FN void fetch_max(u64* to, u64 n) { atomicMax(to, n); }

DS_FN u64 bits_of(f64 x) { return __double_as_longlong(x); }
DS_FN u32 bits_of(f32 x) { return __float_as_uint(x); }
DS_FN f64 float_of(u64 bits) { return __longlong_as_double(bits); }
DS_FN int leading_zeros(u64 nonzero) { return __clzll(nonzero); }
DS_FN u32 count_bits(u32 bits) { return __popc(bits); }
DS_FN f64 round_to_even(f64 x) { return rint(x); }
DS_FN f64 round_to_zero(f64 x) { return trunc(x); }
DS_FN f64 round_down(f64 x) { return floor(x); }
DS_FN f64 round_up(f64 x) { return ceil(x); }
DS_FN f64 round_away(f64 x) { return round(x); }
DS_FN f64 square_root(f64 x) { return sqrt(x); }
DS_FN f64 multiply_add(f64 a, f64 b, f64 c) { return fma(a, b, c); }
DS_FN f64 float_remainder(f64 a, f64 b) { return fmod(a, b); }

// Divides an integer of 51 bits by a positive constant, rounding down.
DS_FN i64 short_quotient(i64 n, i64 d) { return i64(u64(n ^ n >> 63) / u64(d)) ^ n >> 63; }

// Calls visit(row, live) for the rows from begin to end, which is beyond begin. Neighbouring
// threads take neighbouring rows, so loads coalesce, and each takes several at a time, so that
// their loads overlap. Past the end a thread sees the last row again, with live false.
// A visit that is Large has loads enough of its own, and takes its rows one by one.
template <bool Large = false, class Visit>
DS_FN void for_rows(u32 begin, u32 end, Visit visit) {
  constexpr u32 kSteps = Large ? 1 : kThreadRows, kTileRows = kBlockThreads * kSteps;
  for (u32 tile = begin + blockIdx.x * kTileRows; tile < end; tile += gridDim.x * kTileRows) {
#pragma unroll
    for (u32 step = 0; step < kSteps; ++step) {
      const u32 row = tile + step * kBlockThreads + threadIdx.x;
      visit(lesser(row, end - 1), row < end);
    }
  }
}
