// Allocating, copying and setting memory.
//
// The calls without a stream follow NVIDIA's "API synchronization behavior". They go through the
// legacy stream, and some return before the device has the data: memsets, copies within the device,
// and large copies from pageable memory.
#include <algorithm>
#include <optional>

#include "driver/driver.h"

namespace gpusim {
namespace {

constexpr u64 kLargestImmediateCopy = 64 << 10;

u64 address_of(const void* pointer) { return reinterpret_cast<u64>(pointer); }

// The allocation that holds a whole range.
Allocation& allocation_at(u64 address, u64 size) {
  const Memory& memory = driver().memory;
  Allocation* found = memory.find(address);
  if (!found || !found->holds(address, size)) {
    fail(CUDA_ERROR_INVALID_VALUE, "%lu bytes at %#lx: %s", size, address,
         memory.describe(found ? found->address + found->size : address).c_str());
  }
  return *found;
}

// Queued work finds its memory again when it runs, since another thread may have freed it.
u8* bytes_at(u64 address, u64 size, bool overwriting) {
  try {
    Allocation& home = allocation_at(address, size);
    const u64 offset = address - home.address;
    return overwriting ? home.overwrite(offset, size) : home.touch(offset, size);
  } catch (Error& error) {
    error.code = CUDA_ERROR_ILLEGAL_ADDRESS;
    throw;
  }
}

enum class Side { host, device, either };

struct End {
  End(u64 address, Side side, u64 size) : address(address) {
    const Allocation* known = driver().memory.find(address);
    const bool looks_like_device = address >= kGlobalWindow && address < kSharedWindow;
    on_host = side == Side::host ||
              (side == Side::either && (known ? known->on_host() : !looks_like_device));
    pageable = on_host && !(known && known->on_host());
    require(!pageable || (address && !known), "a host pointer is null or points to the device");
    if (!pageable) allocation_at(address, size);
  }

  u64 address;
  bool on_host, pageable;
};

// Copies in a stream, or synchronously if there is none.
CUresult copy(const char* name, u64 to_address, Side to_side, u64 from_address, Side from_side,
              u64 size, std::optional<CUstream> handle = {}) {
  return call(name, [&](Context& context) {
    const auto stream = stream_of(context, handle.value_or(nullptr));
    if (!size) return;
    const End to(to_address, to_side, size), from(from_address, from_side, size);
    require(!handle || !(to.pageable || from.pageable),
            "an asynchronous copy needs pinned host memory, from cuMemHostAlloc or "
            "cuMemHostRegister");
    require(to.address >= from.address + size || from.address >= to.address + size,
            "the source and the destination overlap");
    driver().write_stats(format("{\"copy\":\"%sto%s\",\"bytes\":%lu,\"async\":%s}",
                                from.on_host ? "H" : "D", to.on_host ? "H" : "D", size,
                                handle ? "true" : "false"));
    // The caller's pageable memory is touched only within this call, by way of `staged`.
    const auto staged = std::make_shared<std::vector<u8>>();
    const u8* source = reinterpret_cast<const u8*>(from.address);
    if (from.pageable) wait_for(submit(stream, {}));
    if (from.pageable) staged->assign(source, source + size);
    const Marker done = submit(
        stream, {[=] {
          const u8* bytes = from.pageable ? staged->data() : bytes_at(from.address, size, false);
          std::memcpy(
              to.pageable ? reinterpret_cast<u8*>(to.address) : bytes_at(to.address, size, true),
              bytes, size);
          return true;
        }});
    const bool returns_early = from.on_host ? from.pageable && size > kLargestImmediateCopy : true;
    if (!handle && (to.on_host || !returns_early)) wait_for(done);
  });
}

template <class T>
CUresult fill(const char* name, u64 address, T value, u64 count,
              std::optional<CUstream> handle = {}) {
  return call(name, [&](Context& context) {
    const auto stream = stream_of(context, handle.value_or(nullptr));
    if (!count) return;
    require(address % sizeof(T) == 0 && !(count >> 60),
            "the address is misaligned or the count too large");
    const bool on_host = allocation_at(address, count * sizeof(T)).on_host();
    const Marker done = submit(stream, {[=] {
                                 u8* bytes = bytes_at(address, count * sizeof(T), true);
                                 if (value == T(u8(value) * 0x01010101u)) {
                                   std::memset(bytes, u8(value), count * sizeof(T));
                                 } else {
                                   std::fill_n(reinterpret_cast<T*>(bytes), count, value);
                                 }
                                 return true;
                               }});
    if (on_host && !handle) wait_for(done);
  });
}

template <class Pointer>
CUresult allocate(const char* name, Allocation::Kind kind, Pointer* result, u64 size) {
  return call(name, [&](Context& context) {
    require(size, "the size is zero");
    Pointer& pointer = out(result);
    if (kind == Allocation::device && size > device_bytes_free(context)) {
      throw Error{CUDA_ERROR_OUT_OF_MEMORY, ""};
    }
    pointer = Pointer(driver().memory.allocate(kind, size, &context).address);
  });
}

// Like the real calls, these wait for the context's work first.
CUresult release(const char* name, u64 address, Allocation::Kind kind, CUresult if_unknown) {
  return call(name, Needs::release, [&] {
    if (!address) return;
    drain(current_context());
    Allocation* found = driver().memory.find(address);
    if (!found || found->address != address || found->kind != kind) {
      fail(if_unknown, "%#lx does not start a live allocation of this kind", address);
    }
    driver().memory.free(*found);
  });
}

}  // namespace

u64 device_bytes_free(const Context& context) {
  const Driver& d = driver();
  const u64 used = d.memory.used_by([&](const void* owner) {
    const auto here = [&](const Context& other) { return other.device == context.device; };
    return std::ranges::any_of(d.contexts, [&](auto& c) { return &c == owner && here(c); }) ||
           d.modules.any([&](auto& m) { return m.module.get() == owner && here(*m.context); });
  });
  return d.settings.memory - std::min(used, d.settings.memory);
}

API cuMemGetInfo(size_t* free, size_t* total) {
  return call(__func__, [&](Context& context) {
    if (free) *free = device_bytes_free(context);
    if (total) *total = driver().settings.memory;
  });
}

API cuMemAlloc(CUdeviceptr* result, size_t size) {
  return allocate(__func__, Allocation::device, result, size);
}

API cuMemAllocHost(void** result, size_t size) {
  return allocate(__func__, Allocation::pinned, result, size);
}

API cuMemHostAlloc(void** result, size_t size, unsigned) {
  return allocate(__func__, Allocation::pinned, result, size);
}

API cuMemHostRegister(void* pointer, size_t size, unsigned) {
  return call(__func__, [&](Context& context) {
    require(pointer && size, "the range is null or empty");
    if (driver().memory.overlaps_host(address_of(pointer), size)) {
      fail(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the range overlaps pinned memory");
    }
    driver().memory.allocate(Allocation::registered, size, &context, pointer);
  });
}

API cuMemFree(CUdeviceptr address) {
  return release(__func__, address, Allocation::device, CUDA_ERROR_INVALID_VALUE);
}

API cuMemFreeHost(void* pointer) {
  return release(__func__, address_of(pointer), Allocation::pinned, CUDA_ERROR_INVALID_VALUE);
}

API cuMemHostUnregister(void* pointer) {
  return release(__func__, address_of(pointer), Allocation::registered,
                 CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

API cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy(__func__, to, Side::either, from, Side::either, size, stream);
}

API cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
  return copy(__func__, to, Side::device, address_of(from), Side::host, size);
}

API cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  return copy(__func__, to, Side::device, address_of(from), Side::host, size, stream);
}

API cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
  return copy(__func__, address_of(to), Side::host, from, Side::device, size);
}

API cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy(__func__, address_of(to), Side::host, from, Side::device, size, stream);
}

API cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return copy(__func__, to, Side::device, from, Side::device, size);
}

API cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy(__func__, to, Side::device, from, Side::device, size, stream);
}

API cuMemsetD8(CUdeviceptr to, u8 value, size_t count) { return fill(__func__, to, value, count); }
API cuMemsetD32(CUdeviceptr to, u32 value, size_t count) {
  return fill(__func__, to, value, count);
}

API cuMemsetD32Async(CUdeviceptr to, u32 value, size_t count, CUstream stream) {
  return fill(__func__, to, value, count, stream);
}

}  // namespace gpusim
