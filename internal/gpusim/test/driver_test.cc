// The driver's own checks, its settings, planned failures, and its reports.
#include <dlfcn.h>

#include <cstdlib>
#include <thread>

#include "test/harness.h"

namespace {

constexpr CUresult kInvalid = CUDA_ERROR_INVALID_VALUE;

u64 live(const char* key) { return json_number(gpusimSummary(), key); }

int attribute(CUdevice_attribute which) {
  int value;
  ok(cuDeviceGetAttribute(&value, which, 0));
  return value;
}

std::string with_tuning(std::string ptx, const std::string& directive) {
  return ptx.insert(ptx.find("out)") + 4, directive);
}

TEST(wrong_block_or_grid) {
  const CUdeviceptr none = 0;
  const CUfunction any = load(ptx_kernel(""));
  ok(run(any, {1, 1024}, none));
  refused(launch(any, {1, 1025}, none), kInvalid, {"kernel k", "PTX line 5", "block"});
  refused(launch(any, {1, 0}, none), kInvalid, {"block"});
  refused(launch(any, {0, 1}, none), kInvalid, {"grid"});
  const CUfunction bounded = load(with_tuning(ptx_kernel(""), ".maxntid 256, 1, 1"));
  ok(run(bounded, {1, 256}, none));
  refused(launch(bounded, {1, 257}, none), kInvalid, {"at most 256"});
  const CUfunction exact = load(with_tuning(ptx_kernel(""), ".reqntid 64"));
  ok(run(exact, {1, 64}, none));
  refused(launch(exact, {1, 32}, none), kInvalid, {"must be [64,1,1]"});
}

TEST(shared_memory_over_the_limit) {
  const CUdeviceptr none = 0;
  const CUfunction kernel = load(ptx_kernel(".shared .b8 s[1024]; st.shared.u8 [s], 0;"));
  ok(run(kernel, {1, 1, 47 << 10}, none));
  refused(launch(kernel, {1, 1, (47 << 10) + 1}, none), kInvalid, {"kernel k", "shared memory"});
  const u32 most = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) - 1024;
  const auto limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  refused(cuFuncSetAttribute(kernel, limit, most + 1), kInvalid);
  ok(cuFuncSetAttribute(kernel, limit, most));
  ok(run(kernel, {1, 1, most}, none));
  CUmodule module;
  refused(
      cuModuleLoadData(&module, ptx_kernel(".shared .b8 s[49153]; st.shared.u8 [s], 0;").c_str()),
      CUDA_ERROR_INVALID_PTX, {"kernel k", "static shared memory"});
}

TEST(wrong_parameter_layout) {
  const CUfunction kernel = load(R"(.version 7.0
    .target sm_75
    .address_size 64
    .entry k(.param .u32 value, .param .u64 .ptr .global .align 4 out) {
      .reg .b32 r; .reg .b64 d;
      ld.param.u32 r, [value]; ld.param.u64 d, [out]; st.global.u32 [d], r;
    })");
  struct {
    u32 value;
    CUdeviceptr out;
  } args{7, allocate(4)};
  size_t size = sizeof args;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &args, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  void* params[] = {&args.value, &args.out};
  const auto start = [&](void** p, void** e) {
    return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, 0, p, e);
  };
  ok(start(nullptr, extra));
  args.value = 8;  // the launch has taken its own copy
  equal(download(args.out)[0], 7);
  refused(start(params, extra), kInvalid, {"both"});
  refused(start(nullptr, nullptr), kInvalid, {"parameter 0"});
  refused(launch(kernel, {}, 7), kInvalid, {"parameter 1"});
  for (const size_t wrong : {12, 24}) {
    size = wrong;
    refused(start(nullptr, extra), kInvalid, {"kernel k", "PTX line 4", "take 16 bytes"});
  }
}

TEST(a_thread_with_no_current_context) {
  const CUfunction kernel = load(ptx_kernel(""));
  CUdeviceptr memory = allocate(4);
  std::vector<CUresult> results;
  std::thread([&] {
    results = {cuMemAlloc(&memory, 4), launch(kernel, {}, memory), cuCtxSynchronize(),
               cuMemFree(memory), cuCtxPopCurrent(nullptr)};
  }).join();
  CHECK(results == std::vector(5, CUDA_ERROR_INVALID_CONTEXT));
  refused(results[0], CUDA_ERROR_INVALID_CONTEXT, {"cuLaunchKernel", "no current context"});
}

TEST(contexts_stack_and_own_their_objects) {
  CUcontext primary, own, seen;
  ok(cuCtxGetCurrent(&primary));
  const CUfunction kernel = load(ptx_kernel(""));
#if CUDA_VERSION >= 13000
  ok(cuCtxCreate(&own, nullptr, 0, 0));
#else
  ok(cuCtxCreate(&own, 0, 0));
#endif
  refused(launch(kernel, {}, allocate(4)), CUDA_ERROR_INVALID_HANDLE, {"another context"});
  ok(cuCtxDestroy(own));
  equal(live("device_allocations"), 0);
  ok(cuCtxGetCurrent(&seen));
  CHECK(seen == primary);
  refused(cuCtxPushCurrent(own), CUDA_ERROR_INVALID_CONTEXT);
  ok(cuDevicePrimaryCtxRelease(0));
  refused(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  refused(cuDevicePrimaryCtxRelease(0), CUDA_ERROR_INVALID_CONTEXT);
}

TEST(stale_handles_and_bad_ranges) {
  const CUdeviceptr memory = allocate(8);
  u64 host[2];
  refused(cuMemcpyDtoH(host, memory, 9), kInvalid, {"out of bounds"});
  refused(cuMemsetD32(memory + 2, 0, 1), kInvalid, {"misaligned"});
  refused(cuMemcpyDtoD(memory, memory + 2, 4), kInvalid, {"overlap"});
  refused(cuMemcpyHtoD(memory, reinterpret_cast<void*>(allocate(4)), 4), kInvalid);
  refused(cuMemFree(memory + 4), kInvalid);
  ok(cuMemFree(memory));
  refused(cuMemFree(memory), kInvalid);
  refused(cuMemcpyHtoD(memory, host, 8), kInvalid, {"after free"});
  CUmodule module;
  CUfunction kernel;
  ok(cuModuleLoadData(&module, ptx_kernel("").c_str()));
  refused(cuModuleGetFunction(&kernel, module, "other"), CUDA_ERROR_NOT_FOUND);
  ok(cuModuleGetFunction(&kernel, module, "k"));
  ok(cuModuleUnload(module));
  refused(launch(kernel, {}, memory), CUDA_ERROR_INVALID_HANDLE);
}

TEST(a_fault_is_sticky) {
  CUdeviceptr memory = allocate(4);
  const CUfunction good = load(ptx_kernel(""));
  const CUresult fault = CUDA_ERROR_ILLEGAL_ADDRESS;
  ok(launch(load(ptx_kernel("st.u32 [%out+4], 0;")), {}, memory));  // reported by the next wait
  refused(cuCtxSynchronize(), fault, {"kernel k"});
  refused(cuCtxSynchronize(), fault);
  refused(launch(good, {}, memory), fault);
  refused(cuMemFree(memory), fault);
  equal(live("device_allocations"), 0);
  CUcontext context;
  ok(cuDevicePrimaryCtxRelease(0));
  ok(cuDevicePrimaryCtxRetain(&context, 0));
  refused(cuMemAlloc(&memory, 4), fault);
  equal(gpusimReset(nullptr), 0);
  ok(cuMemAlloc(&memory, 4));
}

TEST(images_that_cannot_run) {
  CUmodule module;
  refused(cuModuleLoadData(&module, "\177ELF\2\1\1"), CUDA_ERROR_NO_BINARY_FOR_GPU);
  refused(cuModuleLoadData(&module, "junk"), CUDA_ERROR_INVALID_IMAGE);
  char log[64];
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {log, reinterpret_cast<void*>(sizeof log)};
  refused(cuModuleLoadDataEx(&module, ptx_kernel("nonsense;").c_str(), 2, options, values),
          CUDA_ERROR_INVALID_PTX);
  contains(log, "unknown instruction");
  configure("GPUSIM_COMPUTE", "7.5");
  refused(cuModuleLoadData(&module, ptx_kernel("").c_str()), CUDA_ERROR_INVALID_PTX, {"sm_75"});
  configure("GPUSIM_DRIVER_VERSION", "12020");
  refused(cuModuleLoadData(&module, ptx_kernel("").c_str()), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
}

TEST(the_device_can_be_set) {
  equal(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), 4);
  equal(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR), 8);
  configure("GPUSIM_SMS", "7");
  configure("GPUSIM_COMPUTE", "12.0");
  configure("GPUSIM_MEMORY", "2MiB");
  equal(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), 7);
  equal(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR), 12);
  const CUdeviceptr half = allocate(1 << 20);
  size_t free, total;
  ok(cuMemGetInfo(&free, &total));
  CHECK(free == 1 << 20 && total == 2 << 20);
  CUdeviceptr more;
  refused(cuMemAlloc(&more, free + 1), CUDA_ERROR_OUT_OF_MEMORY);
  ok(cuMemFree(half));
  ok(cuMemAlloc(&more, total));
  setenv("GPUSIM_SMS", "many", 1);
  refused(cuInit(0), kInvalid, {"GPUSIM_SMS=many"});
}

TEST(visible_devices) {
  configure("GPUSIM_DEVICES", "3");
  for (const char* list : {"2,0", "2,0,7,1", "GPU-00000002,0"}) {
    configure("CUDA_VISIBLE_DEVICES", list);
    int count;
    char name[64];
    ok(cuDeviceGetCount(&count));
    equal(count, 2);
    ok(cuDeviceGetName(name, sizeof name, 0));
    contains(name, "gpusim 2");
    refused(cuDeviceGet(&count, 2), CUDA_ERROR_INVALID_DEVICE);
  }
  for (const char* list : {"", "-1", "3"}) {
    setenv("CUDA_VISIBLE_DEVICES", list, 1);
    refused(cuInit(0), CUDA_ERROR_NO_DEVICE);
  }
}

TEST(planned_failures) {
  CUdeviceptr memory = allocate(4);
  CUstream stream;
  const CUfunction kernel = load(ptx_kernel(""));
  configure("GPUSIM_FAIL",
            "cuLaunchKernel:3,cuMemAlloc:2:once,cuStreamCreate:1:CUDA_ERROR_NOT_PERMITTED");
  ok(cuMemAlloc(&memory, 4));
  refused(cuMemAlloc(&memory, 4), CUDA_ERROR_OUT_OF_MEMORY);
  ok(cuMemAlloc(&memory, 4));
  for (int i = 0; i < 2; i++) refused(cuStreamCreate(&stream, 0), CUDA_ERROR_NOT_PERMITTED);
  for (int i = 0; i < 2; i++) ok(run(kernel, {}, memory));
  for (int i = 0; i < 2; i++) refused(launch(kernel, {}, memory), CUDA_ERROR_LAUNCH_FAILED);
  refused(cuCtxSynchronize(), CUDA_ERROR_LAUNCH_FAILED);

  equal(gpusimReset("cuLaunchKernel:1:701"), 0);
  ok(cuInit(0));  // keeps that plan
  refused(launch(kernel, {}, memory), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
  ok(cuCtxSynchronize());
  for (const char* spec : {"cuNothing:1", "cuInit:0", "cuInit:x", "cuInit:1:12345"}) {
    refused(CUresult(gpusimReset(spec)), kInvalid, {spec});
  }
}

TEST(summary_shows_leaks) {
  const std::string path = scratch_file();
  configure("GPUSIM_SUMMARY", path);
  equal(gpusimReset(nullptr), 0);
  void* pinned;
  CUstream stream;
  CUevent event;
  allocate(100);
  ok(cuMemFree(allocate(900)));
  ok(cuMemAllocHost(&pinned, 8));
  ok(cuStreamCreate(&stream, 0));
  ok(cuEventCreate(&event, 0));
  load(ptx_kernel(""));
  equal(live("context_retains"), 1);
  ok(cuDevicePrimaryCtxRelease(0));
  const std::string json = read_file(path);
  for (const char* key :
       {"device_allocations", "pinned_allocations", "streams", "events", "modules"}) {
    equal(json_number(json, key), 1);
    equal(live(key), 0);
  }
  equal(json_number(json, "context_retains"), 0);
  equal(json_number(json, "cuMemAlloc"), 2);
  equal(json_number(json, "peak_device_bytes"), 1000);
}

// The statistics of one launch of a warp, after `%d0 = out + stride * t` and `%r0 = s + stride *
// t`.
std::string stats_of(const std::string& body, int stride) {
  const std::string path = scratch_file(), step = std::to_string(stride);
  configure("GPUSIM_STATS", path);
  ok(run(load(ptx_kernel("mad.wide.u32 %d0, %t, " + step + ", %out; mov.u32 %r0, s;" +
                             "mad.lo.u32 %r0, %t, " + step + ", %r0;" + body,
                         ".shared .align 16 .b8 s[8192];")),
         {1, 32}, allocate(8192)));
  return read_file(path);
}

TEST(counts_for_each_launch) {
  const std::string both = "ld.global.u32 %r1, [%d0]; st.global.u16 [%d0], 1;";
  const std::string dense = stats_of(both, 4);
  contains(dense, R"({"kernel":"k","grid":[1,1,1],"block":[32,1,1],"instructions":256,)");
  equal(json_number(dense, "warp_instructions"), 8);
  equal(json_number(dense, "global_load_bytes"), 128);
  equal(json_number(dense, "global_load_sectors"), 4);
  equal(json_number(dense, "global_store_bytes"), 64);
  equal(json_number(stats_of(both, 64), "global_store_sectors"), 32);
  equal(json_number(stats_of(both, 0), "global_load_sectors"), 1);
  const std::string atomics =
      stats_of("red.add.u32 [%d0], 1; red.or.b32 [%d0], 1; red.shared.add.u32 [%r0], 1;", 0);
  equal(json_number(atomics, "global_atomics"), 64);
  equal(json_number(atomics, "shared_atomics"), 32);
  for (const auto& [stride, conflicts] : {std::pair{0, 0}, {4, 0}, {8, 1}, {12, 0}, {128, 31}}) {
    equal(json_number(stats_of("ld.shared.u32 %r1, [%r0];", stride), "bank_conflicts"), conflicts);
  }
  equal(json_number(stats_of("ld.shared.u64 %d1, [%r0];", 8), "bank_conflicts"), 0);
  equal(json_number(stats_of("ld.shared.u64 %d1, [%r0];", 16), "bank_conflicts"), 2);
}

TEST(counts_for_each_copy) {
  const std::string path = scratch_file();
  configure("GPUSIM_STATS", path);
  download(upload(std::vector<u32>(10)), 3);
  CHECK(read_file(path) == R"({"copy":"HtoD","bytes":40,"async":false}
{"copy":"DtoH","bytes":12,"async":false}
)");
}

TEST(calls_are_found_by_name) {
  const auto find = [](const char* name, int version) {
    void* function;
    ok(cuGetProcAddress(name, &function, version, 0, nullptr));
    return function;
  };
  CHECK(find("cuMemAlloc", 12000) == reinterpret_cast<void*>(cuMemAlloc));
  CHECK(find("cuCtxSynchronize", 12090) == reinterpret_cast<void*>(cuCtxSynchronize));
  CHECK(find("cuCtxCreate", 13000) == dlsym(RTLD_DEFAULT, "cuCtxCreate_v4"));
  CHECK(!find("cuNothing", 13000));
  // Programs built with either CUDA 12.9 or 13.0 must load.
  for (const char* name :
       {"cuCtxCreate_v2", "cuCtxCreate_v4", "cuDeviceGetUuid", "cuMemAdvise", "cuEventElapsedTime",
        "cuEventElapsedTime_v2", "cuGraphGetEdges", "cuLinkCreate_v2"}) {
    CHECK(dlsym(RTLD_DEFAULT, name));
  }
  CUgraph graph;
  refused(cuGraphCreate(&graph, 0), CUDA_ERROR_NOT_SUPPORTED, {"cuGraphCreate"});
  const char* text;
  ok(cuGetErrorString(CUDA_ERROR_OUT_OF_MEMORY, &text));
  contains(text, "out of memory");
  refused(cuGetErrorName(CUresult(998), &text), kInvalid);
}

}  // namespace
