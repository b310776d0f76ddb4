// NVIDIA's own block primitives, in each of their algorithms: code that was not written for this
// simulator, and that its checks must let through.
#include <cuda/std/type_traits>

namespace std {
using ::cuda::std::is_pointer;  // CUDA 12.9's CUB uses this, and NVRTC has no standard library
}

#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

template <class T, int threads, cub::BlockReduceAlgorithm algorithm>
__device__ void reduce(const int* in, long long* out) {
  using Reduce = cub::BlockReduce<T, threads, algorithm>;
  __shared__ typename Reduce::TempStorage storage;
  const T sum = Reduce(storage).Sum(T(in[blockIdx.x * threads + threadIdx.x]));
  if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

template <class T, int threads, cub::BlockScanAlgorithm algorithm>
__device__ void scan(const int* in, long long* out) {
  using Scan = cub::BlockScan<T, threads, algorithm>;
  __shared__ typename Scan::TempStorage storage;
  const int i = blockIdx.x * threads + threadIdx.x;
  T sum;
  Scan(storage).ExclusiveSum(T(in[i]), sum);
  out[i] = sum;
}

#define KERNEL(name, ...) \
  extern "C" __global__ void name(const int* in, long long* out) { __VA_ARGS__(in, out); }

KERNEL(reduce_int_256, reduce<int, 256, cub::BLOCK_REDUCE_WARP_REDUCTIONS>)
KERNEL(reduce_double_100, reduce<double, 100, cub::BLOCK_REDUCE_WARP_REDUCTIONS>)
KERNEL(reduce_raking_256, reduce<long long, 256, cub::BLOCK_REDUCE_RAKING>)
KERNEL(reduce_raking_100, reduce<int, 100, cub::BLOCK_REDUCE_RAKING>)
KERNEL(reduce_commutative_1024, reduce<float, 1024, cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>)
KERNEL(scan_raking_256, scan<int, 256, cub::BLOCK_SCAN_RAKING>)
KERNEL(scan_raking_100, scan<double, 100, cub::BLOCK_SCAN_RAKING>)
KERNEL(scan_memoize_1024, scan<long long, 1024, cub::BLOCK_SCAN_RAKING_MEMOIZE>)
KERNEL(scan_warps_256, scan<long long, 256, cub::BLOCK_SCAN_WARP_SCANS>)

extern "C" __global__ void sort_128(int* keys) {
  using Sort = cub::BlockRadixSort<int, 128, 4>;
  __shared__ Sort::TempStorage storage;
  int (&mine)[4] = reinterpret_cast<int (*)[4]>(keys)[threadIdx.x];
  int held[4] = {mine[0], mine[1], mine[2], mine[3]};
  Sort(storage).Sort(held);
  for (int i = 0; i < 4; i++) mine[i] = held[i];
}

// CUB asks for a barrier before its storage is used again.
extern "C" __global__ void reduce_twice(int* out, int with_barrier) {
  using Reduce = cub::BlockReduce<int, 256>;
  __shared__ Reduce::TempStorage storage;
  const int first = Reduce(storage).Sum(1);
  if (with_barrier) __syncthreads();
  const int second = Reduce(storage).Sum(2);
  if (threadIdx.x == 0) *out = first + second;
}
