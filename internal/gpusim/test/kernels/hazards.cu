// Kernels that are right or wrong according to their last argument, in ways that hardware often
// forgives.
#define KERNEL extern "C" __global__ void

using u32 = unsigned;

KERNEL reverse(u32* out, int with_barrier) {
  __shared__ u32 values[128];
  values[threadIdx.x] = threadIdx.x;
  if (with_barrier) __syncthreads();
  out[threadIdx.x] = values[127 - threadIdx.x];
}

KERNEL swap_neighbours(u32* out, u32 synced_lanes) {
  __shared__ char values[32];
  values[threadIdx.x] = threadIdx.x;
  __syncwarp(synced_lanes << (threadIdx.x & -__popc(synced_lanes)));
  out[threadIdx.x] = values[threadIdx.x ^ 2];
}

KERNEL count_in_shared(u32* out, int atomically) {
  __shared__ u32 count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  atomically ? atomicAdd(&count, 1) : count++;
  __syncthreads();
  *out = count;
}

KERNEL count_in_global(u32* count, int atomically) {
  if (threadIdx.x % 32 == 0) atomically ? atomicAdd(count, 1) : (*(volatile u32*)count += 1);
}

// The first warp hands a value to the second through a flag.
KERNEL hand_over(u32* out, int with_fence) {
  __shared__ u32 value, flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    value = *out + 1;
    if (with_fence) __threadfence_block();
    atomicExch(&flag, 1);
  } else if (threadIdx.x == 32) {
    while (!atomicOr(&flag, 0)) continue;
    __threadfence_block();
    *out = value;
  }
}

// The block that finishes last adds up every block's part.
KERNEL last_block_sums(u32* parts, u32* done, u32* total, int fence) {
  parts[blockIdx.x] = blockIdx.x + 1;
  if (fence == 1) __threadfence_block();
  if (fence == 2) __threadfence();
  if (fence == 3) asm volatile("red.release.gpu.add.u32 [%0], 0;" ::"l"(done) : "memory");
  if (atomicAdd(done, 1) != gridDim.x - 1) return;
  __threadfence();
  u32 sum = 0;
  for (u32 i = 0; i < gridDim.x; i++) sum += parts[i];
  *total = sum;
}

KERNEL sum_in_lockstep(u32* out, int with_syncwarp) {
  __shared__ volatile u32 sums[32];
  sums[threadIdx.x] = 1;
  for (int step = 16; step; step /= 2) {
    if (with_syncwarp) __syncwarp();
    if (threadIdx.x < step) sums[threadIdx.x] += sums[threadIdx.x + step];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}

KERNEL take_tickets(u32* next, u32* order) {
  if (threadIdx.x % 32 == 0)
    order[atomicAdd(next, 1)] = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
}

KERNEL wait_for_all_blocks(u32* arrived) {
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (*(volatile u32*)arrived < gridDim.x) __nanosleep(20);
  }
  __syncthreads();
}

KERNEL wait_and_count(u32* flag) {
  u32 tries = 0;
  while (!*(volatile u32*)flag) tries++;
  *flag = tries;
}

KERNEL compute_at_length(u32* out, u32 rounds) {
  u32 x = 1;
  for (u32 i = 0; i < rounds; i++) x = x * x + 12345;
  *out = x;
}
