// Correct kernels, which between them use most of what a compiler emits.
#define KERNEL extern "C" __global__ void

using u32 = unsigned;
using u64 = unsigned long long;

__device__ u32 thread_in_grid() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ u32 grid_threads() { return gridDim.x * blockDim.x; }

KERNEL saxpy(float a, const float* __restrict__ x, float* y, u32 n) {
  for (u32 i = thread_in_grid(); i < n; i += grid_threads()) y[i] += a * x[i];
}

KERNEL sum(const long long* __restrict__ values, u32 n, u64* total) {
  __shared__ long long of_warp[32];
  long long mine = 0;
  for (u32 i = thread_in_grid(); i < n; i += grid_threads()) {
    if (values[i] % 3 != 0) mine += values[i];
  }
  for (int step = 16; step; step /= 2) mine += __shfl_down_sync(~0u, mine, step);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = mine;
  __syncthreads();
  if (threadIdx.x < blockDim.x / 32) atomicAdd(total, of_warp[threadIdx.x]);
}

KERNEL histogram(const long long* __restrict__ values, u32 n, u64* counts) {
  extern __shared__ u64 bins[];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (u32 i = thread_in_grid(); i < n; i += grid_threads()) atomicAdd(&bins[values[i] & 255], 1);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], bins[threadIdx.x]);
}

// A slot is claimed, filled with plain stores, and published by a fence and a flag.
struct Slot {
  u32 state, count;
  long long key;
};

template <bool in_block>
__device__ void count_key(Slot* table, u32 mask, long long key, u32 count) {
  for (u32 at = u64(key) * 0x9E3779B97F4A7C15 >> 40;; at++) {
    Slot& slot = table[at & mask];
    if (atomicCAS(&slot.state, 0, 1) == 0) {
      slot.key = key;
      in_block ? __threadfence_block() : __threadfence();
      atomicExch(&slot.state, 2);
    }
    while (*(volatile u32*)&slot.state != 2) continue;
    in_block ? __threadfence_block() : __threadfence();
    if (slot.key == key) return void(atomicAdd(&slot.count, count));
  }
}

KERNEL group(const long long* __restrict__ keys, u32 n, Slot* table, u32 mask) {
  for (u32 i = thread_in_grid(); i < n; i += grid_threads())
    count_key<false>(table, mask, keys[i], 1);
}

KERNEL group_in_shared(const long long* __restrict__ keys, u32 n, Slot* table, u32 mask) {
  __shared__ Slot own[256];
  Slot& mine = own[threadIdx.x];
  mine = {};
  __syncthreads();
  for (u32 i = thread_in_grid(); i < n; i += grid_threads()) count_key<true>(own, 255, keys[i], 1);
  __syncthreads();
  if (mine.count) count_key<false>(table, mask, mine.key, mine.count);
}

KERNEL wide(const __int128* x, const __int128* y, __int128* out) {
  const u32 i = thread_in_grid();
  out[4 * i] = x[i] + y[i];
  out[4 * i + 1] = (unsigned __int128)x[i] * y[i] - x[i];
  out[4 * i + 2] = x[i] / y[i];
  out[4 * i + 3] = x[i] % y[i] >> i % 128;
}

KERNEL maths(const double* x, double* out) {
  const u32 i = thread_in_grid();
  const double v = x[i];
  const double results[] = {rint(v), round(v),    fmod(v, 0.7), sqrt(fabs(v)),
                            sin(v),  exp(v / 64), log(fabs(v)), pow(fabs(v), 1.5)};
  for (int j = 0; j < 8; j++) out[8 * i + j] = results[j];
}

struct Lookup {
  char tag;
  short table[7];
  u32* out;
};

__constant__ u32 primes[4] = {2, 3, 5, 7};
__device__ u32 launches = 40;
__device__ const char* greeting = "hello";

__device__ __noinline__ u32 fibonacci(u32 n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ __noinline__ u32 square(u32 n) { return n * n; }
__device__ __noinline__ u32 pick(const short* table, u32 i) { return table[i]; }
__device__ __noinline__ Lookup bumped(Lookup lookup, u32 i) {
  lookup.table[i] += lookup.tag;
  return lookup;
}
__device__ u32 (*const functions[])(u32) = { fibonacci, square };

KERNEL calls(char first, const __grid_constant__ Lookup lookup) {
  const u32 t = threadIdx.x;
  if (t == 0) launches++;
  lookup.out[t] = functions[t % 2](t % 11) + pick(lookup.table, t % 7) * primes[t % 4] +
                  pick(bumped(lookup, t % 7).table, t % 3) + greeting[t % 5] + first;
}

KERNEL coordinates(u32* out) {
  const u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const u32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const u32 i = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[i] = i;
}

// Lanes of one warp contend for a lock, which needs the holder to run while the others spin.
KERNEL locked_count(u32* lock, u32* count) {
  while (atomicCAS(lock, 0, 1)) continue;
  __threadfence();
  ++*count;
  __threadfence();
  atomicExch(lock, 0);
}

KERNEL reconverges(const u32* trips, u32* masks) {
  u32 x = threadIdx.x;
  for (int round = 0; round < 4; round++) {
    for (u32 i = 0; i < trips[threadIdx.x]; i++) {
      if (__builtin_expect(x % 5 == round, 0)) x = square(x) + 1;
      if (x % 7 == 3) break;
      x += 3;
    }
    masks[32 * round + threadIdx.x] = __activemask() + (x == 0xFFFFFFFF);
  }
}

KERNEL speaks(int n) {
  printf("%d%% %s %5.2f %llx\n", n, greeting, 1.5, 1ull << 40);
  assert(n > 0);
}
