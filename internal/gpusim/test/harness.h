// A small test runner, and a GPU for tests to drive through the public calls alone.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <source_location>
#include <string>
#include <vector>

#include "gpusim.h"

using u8 = uint8_t;
using u32 = uint32_t;
using u64 = uint64_t;
using s64 = int64_t;
using Here = std::source_location;

// Each test starts with an empty environment, a fresh primary context that is current, and stderr
// captured. It fails if it leaves a message there that it has not expected.
bool add_test(std::string name, void (*body)(const void*), const void* data = nullptr);
int run_tests(const char* only);
#define TEST(name)                                   \
  static void name(const void*);                     \
  static const bool name##_ = add_test(#name, name); \
  static void name(const void*)

[[noreturn]] void fail_test(const std::string& why, Here here = Here::current());
#define CHECK(condition) ((condition) ? void() : fail_test(#condition))
void equal(u64 got, u64 want, Here here = Here::current());
void ok(CUresult result, Here here = Here::current());
void contains(const std::string& text, const std::string& part, Here here = Here::current());
// Checks a result, and that what has been printed since the last such check has each part.
void refused(CUresult got, CUresult want, std::vector<std::string> parts = {},
             Here here = Here::current());

void configure(const char* variable, const std::string& value);  // sets it and calls cuInit
void restart();                                                  // a fresh primary context
u64 json_number(const std::string& json, const std::string& key);
std::string read_file(const std::string& path);
std::string scratch_file();

// NVRTC's PTX for test/kernels/NAME.cu.
const std::string& compiled(const std::string& name);
// A module with `declarations` and a kernel k(out) that runs `body`. The body starts on line 10
// with %out, %t (the thread's index) and the registers %p0.., %h0.., %r0.., %d0.., %f0.. and %g0...
std::string ptx_kernel(const std::string& body, const std::string& declarations = "");
CUfunction load(const std::string& ptx, const char* kernel = "k");

CUdeviceptr allocate(size_t bytes);
CUdeviceptr zeroes(size_t bytes);

template <class T>
CUdeviceptr upload(const std::vector<T>& values) {
  const CUdeviceptr memory = allocate(values.size() * sizeof(T));
  ok(cuMemcpyHtoD(memory, values.data(), values.size() * sizeof(T)));
  return memory;
}

template <class T = u32>
std::vector<T> download(CUdeviceptr memory, size_t count = 1, Here here = Here::current()) {
  std::vector<T> values(count);
  ok(cuMemcpyDtoH(values.data(), memory, count * sizeof(T)), here);
  return values;
}

struct Shape {
  u32 blocks = 1, threads = 1, shared = 0;
  CUstream stream = nullptr;
};

template <class... Args>
CUresult launch(CUfunction kernel, Shape shape, Args... args) {
  void* params[] = {&args..., nullptr};
  return cuLaunchKernel(kernel, shape.blocks, 1, 1, shape.threads, 1, 1, shape.shared, shape.stream,
                        params, nullptr);
}

template <class... Args>
CUresult run(CUfunction kernel, Shape shape, Args... args) {
  const CUresult result = launch(kernel, shape, args...);
  return result ? result : cuCtxSynchronize();
}

constexpr u32 kPoison32 = 0xDBDBDBDB;
