// Devices and contexts.
#include <algorithm>
#include <cstdio>

#include "driver/driver.h"

namespace gpusim {
namespace {

int attribute_value(CUdevice_attribute attribute, int device) {
  const Settings& settings = driver().settings;
  const std::pair<CUdevice_attribute, u32> values[] = {
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, kMaxBlock.x},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, kMaxBlock.y},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, kMaxBlock.z},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, kMaxGrid.x},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, kMaxGrid.y},
      {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, kMaxGrid.z},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, kDefaultSharedLimit},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, opt_in_shared_limit()},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, opt_in_shared_limit()},
      {CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, 64 << 10},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, kLanes},
      {CU_DEVICE_ATTRIBUTE_MAX_PITCH, INT32_MAX},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, 64 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 64 << 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, settings.multiprocessors},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, kThreadsPerMultiprocessor},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, kBlocksPerMultiprocessor},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, settings.compute / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, settings.compute % 10},
      {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, device + 1},
      // Placeholders, so that a program which divides by them runs.
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'000'000},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 1'000'000},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 64},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 4 << 20},
      {CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, 512},
      {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 2},
      {CU_DEVICE_ATTRIBUTE_GPU_OVERLAP, 1},
      {CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1},
      {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
      {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
      {CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 1},
      {CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1},
  };
  require(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX, "no such attribute");
  for (const auto& [each, value] : values) {
    if (each == attribute) return value;
  }
  return 0;
}

CUcontext handle_of(Context* context) { return reinterpret_cast<CUcontext>(context); }

Context& context_of(CUcontext handle) {
  for (Context& context : driver().contexts) {
    if (handle_of(&context) == handle && (context.active || context.primary)) return context;
  }
  fail(CUDA_ERROR_INVALID_CONTEXT, "no such context");
}

Context& given_or_current(CUcontext handle) {
  return handle ? context_of(handle) : current_context();
}

Context& new_context(CUdevice device, bool primary) {
  Context& context = driver().contexts.emplace_back(Context{physical_device(device), primary});
  context.legacy = std::make_shared<Stream>(Stream{&context});
  return context;
}

Context& primary_context(CUdevice device) {
  for (Context& context : driver().contexts) {
    if (context.primary && context.device == physical_device(device)) return context;
  }
  return new_context(device, true);
}

// The summary is written first, so that it shows what the program left for this to clean up.
void tear_down(Context& context) {
  Driver& d = driver();
  context.active = false;
  d.write_summary();
  poison_context(context, CUDA_SUCCESS);
  const auto owned = [&](const auto& object) { return object.context == &context; };
  d.streams.remove_if(owned);
  d.events.remove_if(owned);
  d.modules.remove_if([&](const LoadedModule& loaded) {
    if (owned(loaded)) unload(loaded);
    return owned(loaded);
  });
  d.memory.free_owned_by(&context);
}

CUresult create_context(CUcontext* handle, CUdevice device) {
  return call("cuCtxCreate", Needs::init, [&] {
    CUcontext& result = out(handle);
    Context& context = new_context(device, false);
    context.active = true;
    context_stack().push_back(&context);
    result = handle_of(&context);
  });
}

CUresult give_uuid(CUuuid* uuid, CUdevice device) {
  return call("cuDeviceGetUuid", Needs::init, [&] {
    std::memcpy(out(uuid).bytes, "\0\0\0\0gpusim-test", sizeof *uuid);
    uuid->bytes[3] = physical_device(device);
  });
}

}  // namespace

int physical_device(CUdevice device) {
  const std::vector<int>& visible = driver().settings.visible;
  if (size_t(device) >= visible.size()) throw Error{CUDA_ERROR_INVALID_DEVICE, ""};
  return visible[device];
}

u32 opt_in_shared_limit() {
  const u32 compute = driver().settings.compute;
  const u32 kib = compute < 70                     ? 48
                  : compute < 80                   ? 64
                  : compute == 80 || compute == 87 ? 163
                  : compute >= 90 && compute < 120 ? 227
                                                   : 99;
  return kib << 10;
}

API cuDeviceGetCount(int* count) {
  return call(__func__, Needs::init, [&] { out(count) = driver().settings.visible.size(); });
}

API cuDeviceGet(CUdevice* device, int ordinal) {
  return call(__func__, Needs::init, [&] {
    physical_device(ordinal);
    out(device) = ordinal;
  });
}

API cuDeviceGetName(char* name, int length, CUdevice device) {
  return call(__func__, Needs::init, [&] {
    require(length > 0, "the length is not positive");
    std::snprintf(&out(name), length, "gpusim %d (simulated)", physical_device(device));
  });
}

API cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return call(__func__, Needs::init,
              [&] { out(value) = attribute_value(attribute, physical_device(device)); });
}

API cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return call(__func__, Needs::init, [&] {
    physical_device(device);
    out(bytes) = driver().settings.memory;
  });
}

#undef cuDeviceGetUuid
API cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return give_uuid(uuid, device); }
API cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) { return give_uuid(uuid, device); }

API cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return call(__func__, Needs::init, [&] {
    Context& context = primary_context(device);
    out(handle) = handle_of(&context);
    context.active = true;
    context.retains++;
  });
}

// A fault outlives the last release. Only a reset clears it.
API cuDevicePrimaryCtxRelease(CUdevice device) {
  return call(__func__, Needs::init_release, [&] {
    Context& context = primary_context(device);
    if (!context.retains) fail(CUDA_ERROR_INVALID_CONTEXT, "the primary context is not retained");
    --context.retains ? driver().write_summary() : tear_down(context);
  });
}

API cuDevicePrimaryCtxReset(CUdevice device) {
  return call(__func__, Needs::init, [&] {
    Context& context = primary_context(device);
    tear_down(context);
    context.fault = CUDA_SUCCESS;
  });
}

API cuCtxCreate_v2(CUcontext* handle, unsigned, CUdevice device) {
  return create_context(handle, device);
}

API cuCtxCreate_v3(CUcontext* handle, CUexecAffinityParam*, int, unsigned, CUdevice device) {
  return create_context(handle, device);
}

API cuCtxCreate_v4(CUcontext* handle, CUctxCreateParams*, unsigned, CUdevice device) {
  return create_context(handle, device);
}

API cuCtxDestroy(CUcontext handle) {
  return call(__func__, Needs::init_release, [&] {
    Context& context = context_of(handle);
    if (context.primary) fail(CUDA_ERROR_INVALID_CONTEXT, "a primary context is released instead");
    tear_down(context);
    context.fault = CUDA_SUCCESS;
    if (!context_stack().empty() && context_stack().back() == &context) context_stack().pop_back();
  });
}

API cuCtxPushCurrent(CUcontext handle) {
  return call(__func__, Needs::init, [&] { context_stack().push_back(&context_of(handle)); });
}

API cuCtxPopCurrent(CUcontext* handle) {
  return call(__func__, Needs::init_release, [&] {
    if (context_stack().empty()) current_context();
    if (handle) *handle = handle_of(context_stack().back());
    context_stack().pop_back();
  });
}

API cuCtxSetCurrent(CUcontext handle) {
  return call(__func__, Needs::init, [&] {
    Context* context = handle ? &context_of(handle) : nullptr;
    if (!context_stack().empty()) context_stack().pop_back();
    if (context) context_stack().push_back(context);
  });
}

API cuCtxGetCurrent(CUcontext* handle) {
  return call(__func__, Needs::init, [&] {
    out(handle) = handle_of(context_stack().empty() ? nullptr : context_stack().back());
  });
}

API cuCtxSynchronize_v2(CUcontext handle) {
  return call(__func__, Needs::init, [&] {
    Context& context = given_or_current(handle);
    drain(context);
    check_health(context);
  });
}

API cuCtxSynchronize() { return cuCtxSynchronize_v2(nullptr); }

}  // namespace gpusim
