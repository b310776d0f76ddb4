// What hardware often forgives goes wrong here, and the same kernel passes once it is mended.
#include <algorithm>
#include <set>

#include "test/harness.h"

namespace {

CUfunction hazard(const char* kernel) { return load(compiled("hazards"), kernel); }

void expect_race(CUresult result, const std::string& kernel) {
  refused(result, CUDA_ERROR_LAUNCH_FAILED, {"kernel " + kernel, "PTX line", "shared-memory race"});
}

TEST(dropped_barrier) {
  const CUdeviceptr out = allocate(4 * 128);
  ok(run(hazard("reverse"), {1, 128}, out, 1));
  equal(download(out)[0], 127);
  expect_race(run(hazard("reverse"), {1, 128}, out, 0), "reverse");
}

TEST(syncwarp_orders_only_the_lanes_that_it_names) {
  const CUdeviceptr out = allocate(4 * 32);
  ok(run(hazard("swap_neighbours"), {1, 32}, out, ~0u));
  ok(run(hazard("swap_neighbours"), {1, 32}, out, 0xFu));
  equal(download(out, 32)[31], 29);
  expect_race(run(hazard("swap_neighbours"), {1, 32}, out, 0x3u), "swap_neighbours");
}

TEST(plain_add_in_shared_memory) {
  const CUdeviceptr out = allocate(4);
  ok(run(hazard("count_in_shared"), {1, 256}, out, 1));
  equal(download(out)[0], 256);
  expect_race(run(hazard("count_in_shared"), {1, 256}, out, 0), "count_in_shared");
}

TEST(flag_in_shared_memory_needs_a_fence) {
  const CUdeviceptr out = zeroes(4);
  ok(run(hazard("hand_over"), {1, 64}, out, 1));
  equal(download(out)[0], 1);
  expect_race(run(hazard("hand_over"), {1, 64}, out, 0), "hand_over");
}

TEST(warps_interleave_between_a_read_and_its_write) {
  const CUdeviceptr right = zeroes(4), wrong = zeroes(4);
  ok(run(hazard("count_in_global"), {64, 256}, right, 1));
  ok(run(hazard("count_in_global"), {64, 256}, wrong, 0));
  equal(download(right)[0], 512);
  CHECK(download(wrong)[0] < 512);
}

TEST(stores_stay_hidden_until_a_device_fence_or_the_end) {
  for (const int fence : {0, 1, 2, 3}) {
    const CUdeviceptr parts = zeroes(4 * 100), total = allocate(4);
    ok(run(hazard("last_block_sums"), {100, 1}, parts, zeroes(4), total, fence));
    const u32 sum = download(total)[0];
    CHECK(fence >= 2 ? sum == 5050 : sum >= 1 && sum <= 100);  // or just the block's own part
    const auto stored = download(parts, 100);
    for (u32 i = 0; i < 100; i++) equal(stored[i], i + 1);
  }
}

TEST(lanes_fall_out_of_step) {
  const CUdeviceptr out = allocate(4 * 100);
  ok(run(hazard("sum_in_lockstep"), {100, 32}, out, 1));
  equal(std::ranges::count(download(out, 100), 32), 100);
  ok(run(hazard("sum_in_lockstep"), {100, 32}, out, 0));
  CHECK(std::ranges::count(download(out, 100), 32) < 100);
}

TEST(order_follows_the_seed) {
  const auto order = [](int seed, Shape shape) {
    configure("GPUSIM_SEED", std::to_string(seed));
    const CUdeviceptr out = allocate(4 * 32);
    ok(run(hazard("take_tickets"), shape, zeroes(4), out));
    return download(out, 32);
  };
  for (const Shape shape : {Shape{32, 32}, Shape{1, 1024}}) {
    configure("GPUSIM_SEED", "0");
    const auto first = order(1, shape);
    CHECK(!std::ranges::is_sorted(first));
    equal(std::set(first.begin(), first.end()).size(), 32);
    CHECK(order(2, shape) != first);
    CHECK(order(1, shape) == first);
  }
}

TEST(waiting_for_a_block_that_is_not_resident) {
  configure("GPUSIM_SMS", "3");
  const CUfunction kernel = hazard("wait_for_all_blocks");
  int each;
  ok(cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, 256, 0));
  ok(run(kernel, {3u * each, 256}, zeroes(4)));
  refused(run(kernel, {3u * each + 1, 256}, zeroes(4)), CUDA_ERROR_LAUNCH_TIMEOUT,
          {"kernel wait_for_all_blocks", "PTX line", "deadlock"});
}

TEST(watchdog_ends_a_wait_that_never_repeats_itself) {
  configure("GPUSIM_WATCHDOG", "1M");
  refused(run(hazard("wait_and_count"), {}, zeroes(4)), CUDA_ERROR_LAUNCH_TIMEOUT,
          {"kernel wait_and_count", "GPUSIM_WATCHDOG"});
}

TEST(long_computation_is_no_deadlock) {
  const u32 rounds = 1'000'000;
  const CUdeviceptr out = allocate(4);
  ok(run(hazard("compute_at_length"), {1, 64}, out, rounds));
  u32 x = 1;
  for (u32 i = 0; i < rounds; i++) x = x * x + 12345;
  equal(download(out)[0], x);
}

TEST(fresh_memory_is_poisoned) {
  const CUfunction kernel = load(
      ptx_kernel(".shared .u32 s; .local .u32 l; ld.shared.u32 %r0, [s]; ld.local.u32 %r1, [l];"
                 "ld.global.u32 %r2, [%out+5000000]; st.v4.u32 [%out], {%r0, %r1, %r2, %r3};"
                 "st.shared.u32 [s], 0; st.local.u32 [l], 0; mov.u32 %r3, 0;"));
  for (int round = 0; round < 2; round++) {  // the second reuses what the first has written
    const size_t words = 2 << 20;
    const CUdeviceptr large = allocate(4 * words), small = allocate(4);
    ok(run(kernel, {}, large));
    equal(download(small)[0], kPoison32);
    ok(cuMemsetD32(large + 4 * 20'000, 7, 100'000));
    const auto got = download(large, words);
    for (size_t i = 0; i < words; i++) equal(got[i], i >= 20'000 && i < 120'000 ? 7 : kPoison32);
    ok(cuMemsetD32(small, 0, 1));
    ok(cuMemFree(small));
    ok(cuMemFree(large));
  }
}

}  // namespace
