// Correct kernels, compiled by NVRTC, give right answers and trip no check.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "test/harness.h"

namespace {

CUfunction program(const char* kernel) { return load(compiled("programs"), kernel); }

template <class T>
std::vector<T> random_values(size_t count, s64 least, s64 most) {
  std::mt19937_64 random(count);
  std::vector<T> values(count);
  for (T& value : values) value = least + s64(random() % (most - least + 1));
  return values;
}

u32 threads_in_name(const std::string& kernel) {
  return std::stoi(kernel.substr(kernel.rfind('_') + 1));
}

TEST(cub_block_reduce) {
  for (const char* kernel : {"reduce_int_256", "reduce_double_100", "reduce_raking_256",
                             "reduce_raking_100", "reduce_commutative_1024"}) {
    const u32 threads = threads_in_name(kernel), blocks = 40;
    const auto in = random_values<int>(blocks * threads, -1000, 1000);
    const CUdeviceptr out = allocate(8 * blocks);
    ok(run(load(compiled("cub"), kernel), {blocks, threads}, upload(in), out));
    const auto sums = download<s64>(out, blocks);
    for (u32 b = 0; b < blocks; b++) {
      equal(sums[b], std::accumulate(&in[b * threads], &in[b * threads] + threads, s64{0}));
    }
  }
}

TEST(cub_block_scan) {
  for (const char* kernel :
       {"scan_raking_256", "scan_raking_100", "scan_memoize_1024", "scan_warps_256"}) {
    const u32 threads = threads_in_name(kernel), blocks = 40;
    const auto in = random_values<int>(blocks * threads, -1000, 1000);
    const CUdeviceptr out = allocate(8 * in.size());
    ok(run(load(compiled("cub"), kernel), {blocks, threads}, upload(in), out));
    const auto sums = download<s64>(out, in.size());
    for (u32 i = 0; i < in.size(); i++) equal(sums[i], i % threads ? sums[i - 1] + in[i - 1] : 0);
  }
}

TEST(cub_block_radix_sort) {
  auto keys = random_values<int>(512, INT32_MIN, INT32_MAX);
  const CUdeviceptr memory = upload(keys);
  ok(run(load(compiled("cub"), "sort_128"), {1, 128}, memory));
  std::sort(keys.begin(), keys.end());
  CHECK(download<int>(memory, 512) == keys);
}

TEST(cub_storage_needs_a_barrier_before_reuse) {
  const CUfunction kernel = load(compiled("cub"), "reduce_twice");
  const CUdeviceptr out = allocate(4);
  ok(run(kernel, {1, 256}, out, 1));
  equal(download(out)[0], 3 * 256);
  refused(run(kernel, {1, 256}, out, 0), CUDA_ERROR_LAUNCH_FAILED, {"reduce_twice", "race"});
}

TEST(grid_stride_update) {
  const u32 n = 200'003;
  const auto x = random_values<float>(n, -999, 999);
  const CUdeviceptr y = upload(x);
  ok(run(program("saxpy"), {37, 96}, 0.5f, upload(x), y, n));
  const auto got = download<float>(y, n);
  for (u32 i = 0; i < n; i++) CHECK(got[i] == 1.5f * x[i]);
}

TEST(shuffles_barriers_and_atomics) {
  const u32 n = 50'001;
  const auto values = random_values<s64>(n, -(s64{1} << 40), s64{1} << 40);
  const CUdeviceptr total = zeroes(8), counts = zeroes(8 * 256);
  ok(run(program("sum"), {20, 256}, upload(values), n, total));
  ok(run(program("histogram"), {20, 256, 8 * 256}, upload(values), n, counts));
  s64 sum = 0;
  std::vector<u64> bins(256);
  for (s64 value : values) sum += value % 3 ? value : 0, bins[value & 255]++;
  equal(download<s64>(total)[0], sum);
  CHECK(download<u64>(counts, 256) == bins);
}

TEST(hash_tables_published_by_fences) {
  struct Slot {
    u32 state, count;
    s64 key;
  };
  for (const auto& [kernel, groups] : {std::pair{"group", 3000}, {"group_in_shared", 200}}) {
    const u32 n = 20'000, slots = 4096;
    const auto keys = random_values<s64>(n, 1, groups);
    const CUdeviceptr table = zeroes(slots * sizeof(Slot));
    ok(run(program(kernel), {24, 256}, upload(keys), n, table, slots - 1));
    std::map<s64, u32> want, got;
    for (s64 key : keys) want[key]++;
    for (const Slot& slot : download<Slot>(table, slots)) {
      if (slot.state) CHECK(got.emplace(slot.key, slot.count).second);
    }
    CHECK(got == want);
  }
}

TEST(int128_arithmetic) {
  std::mt19937_64 random;
  std::vector<__int128> x(512), y(512);
  for (u32 i = 0; i < 512; i++) {
    x[i] = (__int128(random()) << 64 | random()) >> (1 + random() % 100);
    y[i] = (__int128(random()) << 64 | random()) >> (1 + random() % 126) | 1;
  }
  const CUdeviceptr out = allocate(4 * 512 * 16);
  ok(run(program("wide"), {2, 256}, upload(x), upload(y), out));
  const auto got = download<__int128>(out, 4 * 512);
  for (u32 i = 0; i < 512; i++) {
    CHECK(got[4 * i] == x[i] + y[i]);
    CHECK(got[4 * i + 1] == __int128((unsigned __int128)x[i] * y[i] - x[i]));
    CHECK(got[4 * i + 2] == x[i] / y[i]);
    CHECK(got[4 * i + 3] == x[i] % y[i] >> i % 128);
  }
}

TEST(maths_library) {
  auto x = random_values<double>(256, 1, 80'000);
  for (u32 i = 0; i < 256; i++) x[i] /= i % 2 ? 8 : -2;
  const CUdeviceptr out = allocate(8 * 256 * 8);
  ok(run(program("maths"), {1, 256}, upload(x), out));
  const auto got = download<double>(out, 8 * 256);
  for (u32 i = 0; i < 256; i++) {
    const double v = x[i], a = std::abs(v);
    const double want[] = {std::rint(v), std::round(v),    std::fmod(v, 0.7), std::sqrt(a),
                           std::sin(v),  std::exp(v / 64), std::log(a),       std::pow(a, 1.5)};
    // CUDA gives the first four exactly, and the rest to two units in the last place.
    for (int j = 0; j < 8; j++) {
      CHECK(std::abs(got[8 * i + j] - want[j]) <= (j < 4 ? 0 : 3 * 0x1p-52 * std::abs(want[j])));
    }
  }
}

TEST(calls_structs_and_module_variables) {
  struct {
    char tag;
    short table[7];
    CUdeviceptr out;
  } lookup{9, {10, 20, 30, 40, 50, 60, 70}, allocate(4 * 70)};
  CUmodule module;
  CUfunction kernel;
  CUdeviceptr primes, launches;
  size_t size;
  ok(cuModuleLoadData(&module, compiled("programs").c_str()));
  ok(cuModuleGetFunction(&kernel, module, "calls"));
  ok(cuModuleGetGlobal(&launches, nullptr, module, "launches"));
  ok(cuModuleGetGlobal(&primes, &size, module, "primes"));
  equal(size, 16);
  const u32 factors[] = {2, 3, 5, 11}, fibonacci[] = {0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55};
  ok(cuMemcpyHtoD(primes + 12, &factors[3], 4));
  ok(run(kernel, {1, 70}, char{100}, lookup));
  const auto got = download(lookup.out, 70);
  for (u32 t = 0; t < 70; t++) {
    equal(got[t], (t % 2 ? t % 11 * (t % 11) : fibonacci[t % 11]) +
                      lookup.table[t % 7] * factors[t % 4] + lookup.table[t % 3] +
                      (t % 7 == t % 3 ? 9 : 0) + "hello"[t % 5] + 100);
  }
  equal(download(launches)[0], 41);
}

TEST(three_dimensions) {
  const u32 n = 2 * 3 * 5 * 7 * 3 * 4;
  CUdeviceptr out = allocate(4 * n);
  void* params[] = {&out};
  ok(cuLaunchKernel(program("coordinates"), 2, 3, 5, 7, 3, 4, 0, nullptr, params, nullptr));
  const auto got = download(out, n);
  for (u32 i = 0; i < n; i++) equal(got[i], i);
}

TEST(lock_within_a_warp_makes_progress) {
  configure("GPUSIM_DIVERGE", "0");
  const CUdeviceptr count = zeroes(4);
  ok(run(program("locked_count"), {6, 128}, zeroes(4), count));
  equal(download(count)[0], 6 * 128);
}

TEST(lanes_reconverge_after_loops_and_calls) {
  configure("GPUSIM_DIVERGE", "0");
  const CUdeviceptr masks = allocate(4 * 128);
  ok(run(program("reconverges"), {1, 32}, upload(random_values<u32>(32, 0, 9)), masks));
  CHECK(download(masks, 128) == std::vector<u32>(128, ~0u));
}

TEST(printf_and_assert) {
  const std::string path = scratch_file();
  const CUfunction kernel = program("speaks");
  const int saved = dup(1);
  dup2(open(path.c_str(), O_WRONLY), 1);
  const CUresult first = run(kernel, {}, 7), second = run(kernel, {}, -1);
  dup2(saved, 1);
  ok(first);
  CHECK(read_file(path) == "7% hello  1.50 10000000000\n-1% hello  1.50 10000000000\n");
  refused(second, CUDA_ERROR_ASSERT, {"kernel speaks", "programs.cu", "n > 0"});
}

}  // namespace
