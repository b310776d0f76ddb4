// How fast the simulator itself runs on this processor. None of it says anything about a GPU.
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>

#include "test/harness.h"

namespace {

constexpr u32 kRows = 1 << 20, kSlots = 1 << 23;

// Counts the instructions in one run, and takes the processor time of the best of three more.
void measure(const char* name, int launches, const std::function<void()>& prepare,
             const std::function<CUresult()>& start) {
  const std::string stats = scratch_file();
  double best = 1e9;
  for (int round = 0; round < 4; round++) {
    configure("GPUSIM_STATS", round ? "" : stats);
    prepare();
    ok(cuCtxSynchronize());
    const clock_t before = std::clock();
    for (int i = 0; i < (round ? launches : 1); i++) ok(start());
    if (round) best = std::min(best, double(std::clock() - before) / CLOCKS_PER_SEC / launches);
  }
  std::printf("%-28s %9.3f ms %7.0f million thread-instructions a second\n", name, best * 1e3,
              json_number(read_file(stats), "instructions") / best / 1e6);
}

TEST(speed) {
  std::vector<s64> values(kRows), few(kRows);
  for (u32 i = 0; i < kRows; i++)
    few[i] = (values[i] = u64{i} * i * 0x9E3779B97F4A7C15 >> 20) % 100;
  const CUdeviceptr keys = upload(values), few_keys = upload(few), table = allocate(16 * kSlots);
  const auto clear = [&] { ok(cuMemsetD8(table, 0, 16 * kSlots)); };
  const auto kernel = [](const char* name) { return load(compiled("programs"), name); };
  const CUfunction sum = kernel("sum"), histogram = kernel("histogram"), saxpy = kernel("saxpy"),
                   group = kernel("group"), in_shared = kernel("group_in_shared");
  const Shape grid{16, 256, 2048};
  measure("filtered sum, 100 rows", 1000, clear, [&] { return run(sum, grid, keys, 100, table); });
  measure("filtered sum, 1M rows", 1, clear, [&] { return run(sum, grid, keys, kRows, table); });
  measure("shared histogram, 1M rows", 1, clear,
          [&] { return run(histogram, grid, keys, kRows, table); });
  measure("100 groups, 1M rows", 1, clear,
          [&] { return run(in_shared, grid, few_keys, kRows, table, kSlots - 1); });
  measure("1M groups, 128 MiB table", 1, clear,
          [&] { return run(group, grid, keys, kRows, table, kSlots - 1); });
  measure("update of 128 MiB", 1, clear,
          [&] { return run(saxpy, grid, 2.f, table, table, 4 * kSlots); });
}

}  // namespace
