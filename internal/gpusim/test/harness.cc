#include "test/harness.h"

#include <nvrtc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <utility>

namespace {

struct Test {
  std::string name;
  void (*body)(const void*);
  const void* data;
};

std::vector<Test>& tests() {
  static std::vector<Test> all;
  return all;
}

std::string take_printed() {
  const std::string text = read_file("/proc/self/fd/2");
  CHECK(ftruncate(2, 0) == 0 && lseek(2, 0, SEEK_SET) == 0);
  return text;
}

std::string name_of(CUresult result) {
  const char* name;
  return cuGetErrorName(result, &name) ? std::to_string(result) : name;
}

}  // namespace

bool add_test(std::string name, void (*body)(const void*), const void* data) {
  tests().push_back({name, body, data});
  return true;
}

int run_tests(const char* only) {
  dup2(memfd_create("stderr", 0), 2);
  int passed = 0, failed = 0;
  for (const Test& test : tests()) {
    if (test.name.find(only) == test.name.npos) continue;
    try {
      clearenv();
      gpusimReset(nullptr);
      restart();
      test.body(test.data);
      CHECK(lseek(2, 0, SEEK_END) == 0);
      passed++;
    } catch (const std::string& why) {
      std::printf("FAIL %s\n  %s\n%s", test.name.c_str(), why.c_str(), take_printed().c_str());
      failed++;
    }
    std::fflush(stdout);
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed || !passed;
}

void fail_test(const std::string& why, Here here) {
  throw here.file_name() + (":" + std::to_string(here.line()) + ": ") + why;
}

void equal(u64 got, u64 want, Here here) {
  if (got == want) return;
  char text[128];
  std::snprintf(text, sizeof text, "got %lu (%#lx), want %lu (%#lx)", got, got, want, want);
  fail_test(text, here);
}

void ok(CUresult result, Here here) {
  if (result) fail_test(name_of(result), here);
}

void contains(const std::string& text, const std::string& part, Here here) {
  if (text.find(part) == text.npos) fail_test("no '" + part + "' in: " + text, here);
}

void refused(CUresult got, CUresult want, std::vector<std::string> parts, Here here) {
  if (got != want) fail_test("got " + name_of(got) + ", want " + name_of(want), here);
  const std::string printed = take_printed();
  for (const std::string& part : parts) contains(printed, part, here);
}

void configure(const char* variable, const std::string& value) {
  setenv(variable, value.c_str(), 1);
  ok(cuInit(0));
}

void restart() {
  ok(cuInit(0));
  ok(cuDevicePrimaryCtxReset(0));
  while (json_number(gpusimSummary(), "context_retains")) ok(cuDevicePrimaryCtxRelease(0));
  CUcontext context;
  ok(cuDevicePrimaryCtxRetain(&context, 0));
  ok(cuCtxSetCurrent(context));
}

u64 json_number(const std::string& json, const std::string& key) {
  contains(json, '"' + key + "\":");
  return std::stoull(json.substr(json.find('"' + key + "\":") + key.size() + 3));
}

std::string read_file(const std::string& path) {
  FILE* file = std::fopen(path.c_str(), "r");
  if (!file) fail_test("cannot open " + path);
  std::string text;
  for (int c; (c = std::getc(file)) != EOF;) text += c;
  std::fclose(file);
  return text;
}

std::string scratch_file() { return "/proc/self/fd/" + std::to_string(memfd_create("scratch", 0)); }

const std::string& compiled(const std::string& name) {
  static std::map<std::string, std::string> cache;
  std::string& ptx = cache[name];
  if (!ptx.empty()) return ptx;
  const std::string path = "test/kernels/" + name + ".cu";
  const char* options[] = {"-arch=compute_80", "-std=c++17",      "--fmad=false",
                           "--device-int128",  "-I" CUDA_INCLUDE, "-I" CUDA_INCLUDE "/cccl"};
  nvrtcProgram program;
  CHECK(!nvrtcCreateProgram(&program, read_file(path).c_str(), path.c_str(), 0, nullptr, nullptr));
  const bool failed = nvrtcCompileProgram(program, std::size(options), options);
  size_t size;
  CHECK(!(failed ? nvrtcGetProgramLogSize : nvrtcGetPTXSize)(program, &size));
  std::string text(size, '\0');
  CHECK(!(failed ? nvrtcGetProgramLog : nvrtcGetPTX)(program, text.data()));
  nvrtcDestroyProgram(&program);
  if (failed) fail_test(text);
  return ptx = text.c_str();
}

std::string ptx_kernel(const std::string& body, const std::string& declarations) {
  return ".version 8.3\n.target sm_80\n.address_size 64\n" + declarations + R"(
    .visible .entry k(.param .u64 out) {
    .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %t, %r<8>; .reg .b64 %out, %d<8>;
    .reg .f32 %f<4>; .reg .f64 %g<4>;
    ld.param.u64 %out, [out];
    mov.u32 %t, %tid.x;
    )" + body +
         "\nret;\n}\n";
}

CUfunction load(const std::string& ptx, const char* kernel) {
  CUmodule module;
  CUfunction function;
  ok(cuModuleLoadData(&module, ptx.c_str()));
  ok(cuModuleGetFunction(&function, module, kernel));
  return function;
}

CUdeviceptr allocate(size_t bytes) {
  CUdeviceptr memory;
  ok(cuMemAlloc(&memory, bytes));
  return memory;
}

CUdeviceptr zeroes(size_t bytes) {
  const CUdeviceptr memory = allocate(bytes);
  ok(cuMemsetD8(memory, 0, bytes));
  ok(cuCtxSynchronize());
  return memory;
}
