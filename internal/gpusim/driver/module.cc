// Modules, kernels and launches.
#include <algorithm>
#include <cstdio>

#include "driver/driver.h"

namespace gpusim {
namespace {

// The newest PTX that a driver can compile, from the release history in the PTX manual.
u32 newest_ptx(u32 driver_version) {
  const u32 major = driver_version / 1000, minor = driver_version % 1000 / 10;
  if (major == 12 && minor >= 6) return 80 + minor - 1;
  return (major - 4) * 10 + std::min(minor, 9u);
}

CUmodule load(Context& context, const char* image) {
  require(image, "the image is null");
  for (const char* magic : {"\177ELF", "\x50\xED\x55\xBA", "\xB1\x43\x62\x46"}) {  // cubin, fatbins
    if (!std::strncmp(image, magic, 4)) throw Error{CUDA_ERROR_NO_BINARY_FOR_GPU, ""};
  }
  Driver& d = driver();
  const auto module = std::make_shared<Module>();
  module->text = image;
  try {
    if (!std::strstr(image, ".version")) fail(CUDA_ERROR_INVALID_IMAGE, "the image is not PTX");
    parse(*module, d.memory);
    if (module->version > newest_ptx(d.settings.driver_version)) {
      fail(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, "PTX %u.%u is too new for driver version %u",
           module->version / 10, module->version % 10, d.settings.driver_version);
    }
    if (module->target > d.settings.compute) {
      fail(CUDA_ERROR_INVALID_PTX, "the PTX is for sm_%u and the device is sm_%u", module->target,
           d.settings.compute);
    }
  } catch (...) {
    d.memory.free_owned_by(module.get());
    throw;
  }
  return d.modules.add({&context, module});
}

CUresult load_with_options(const char* name, CUmodule* handle, const void* image, unsigned count,
                           const CUjit_option* options, void** values) {
  return call(name, [&](Context& context) {
    require(!count || (options && values), "the options are null");
    const auto log = [&](CUjit_option buffer, CUjit_option size, const std::string& text) {
      const size_t b = std::find(options, options + count, buffer) - options;
      const size_t s = std::find(options, options + count, size) - options;
      if (b == count || s == count || !values[b] || !values[s]) return;
      char* const into = static_cast<char*>(values[b]);
      std::snprintf(into, u32(uintptr_t(values[s])), "%s", text.c_str());
      values[s] = reinterpret_cast<void*>(std::strlen(into));
    };
    CUmodule& result = out(handle);
    log(CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
    try {
      result = load(context, static_cast<const char*>(image));
    } catch (const Error& error) {
      log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, error.message);
      throw;
    }
    log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, "");
  });
}

u32 blocks_per_multiprocessor(const Kernel& kernel, u64 threads, u64 dynamic_shared) {
  if (threads > kernel.function->max_threads || dynamic_shared > kernel.max_dynamic_shared)
    return 0;
  const u64 shared = std::max<u64>(kernel.function->shared_bytes + dynamic_shared, 1);
  return std::min<u64>({kBlocksPerMultiprocessor, opt_in_shared_limit() / shared,
                        kThreadsPerMultiprocessor / align_up(threads, kLanes)});
}

[[noreturn]] void refuse_launch(const Function& kernel, const std::string& why) {
  fail(CUDA_ERROR_INVALID_VALUE, "kernel %s, PTX line %u: %s", kernel.name.c_str(), kernel.line,
       why.c_str());
}

void check_shape(const Kernel& kernel, Dim3 grid, Dim3 block, u32 dynamic_shared) {
  const Function& f = *kernel.function;
  const auto within = [](Dim3 d, Dim3 most) {
    return d.x - 1 < most.x && d.y - 1 < most.y && d.z - 1 < most.z;
  };
  if (!within(grid, kMaxGrid)) refuse_launch(f, "a grid of " + grid.text() + " is out of range");
  if (!within(block, kMaxBlock) || block.count() > f.max_threads) {
    refuse_launch(f, format("a block of %s is out of range; the kernel takes at most %u threads",
                            block.text().c_str(), f.max_threads));
  }
  if (f.required_block.x && block != f.required_block) {
    refuse_launch(f, "the block must be " + f.required_block.text());
  }
  if (dynamic_shared > kernel.max_dynamic_shared) {
    refuse_launch(f, format("%u bytes of dynamic shared memory are over its limit of %u",
                            dynamic_shared, kernel.max_dynamic_shared));
  }
}

std::vector<u8> gather_params(const Function& f, void** params, void** extra) {
  std::vector<u8> bytes(f.param_bytes, kPoison);
  if (params && extra) refuse_launch(f, "both kernelParams and extra are given");
  if (!extra) {
    for (size_t i = 0; i < f.params.size(); i++) {
      if (!params || !params[i]) refuse_launch(f, format("parameter %zu is missing", i));
      std::memcpy(&bytes[f.params[i].offset], params[i], f.params[i].size);
    }
    return bytes;
  }
  const u8* buffer = nullptr;
  size_t size = 0;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const u8*>(extra[1]);
    } else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1]) {
      size = *static_cast<const size_t*>(extra[1]);
    } else {
      refuse_launch(f, "extra has an unknown or null entry");
    }
  }
  if (!buffer) size = 0;
  if (size != f.param_bytes && size != align_up(f.param_bytes, f.param_align)) {
    refuse_launch(
        f, format("its parameters take %u bytes and the buffer has %zu", f.param_bytes, size));
  }
  std::copy_n(buffer, f.param_bytes, bytes.begin());
  return bytes;
}

std::string stats_line(const Grid& grid) {
  const Counters& c = grid.counters;
  return format(
      "{\"kernel\":\"%s\",\"grid\":%s,\"block\":%s,\"instructions\":%lu,\"warp_instructions\":%lu,"
      "\"global_load_bytes\":%lu,\"global_load_sectors\":%lu,\"global_store_bytes\":%lu,"
      "\"global_store_sectors\":%lu,\"global_atomics\":%lu,\"shared_atomics\":%lu,"
      "\"bank_conflicts\":%lu}",
      grid.launch.kernel->name.c_str(), grid.launch.grid.text().c_str(),
      grid.launch.block.text().c_str(), c.instructions, c.warp_instructions, c.loads.bytes,
      c.loads.sectors, c.stores.bytes, c.stores.sectors, c.global_atomics, c.shared_atomics,
      c.bank_conflicts);
}

}  // namespace

void unload(const LoadedModule& loaded) {
  for (const auto& [name, handle] : loaded.kernels) driver().kernels.remove(handle);
  driver().memory.free_owned_by(loaded.module.get());
}

API cuModuleLoadData(CUmodule* handle, const void* image) {
  return load_with_options(__func__, handle, image, 0, nullptr, nullptr);
}

API cuModuleLoadDataEx(CUmodule* handle, const void* image, unsigned count, CUjit_option* options,
                       void** values) {
  return load_with_options(__func__, handle, image, count, options, values);
}

API cuModuleUnload(CUmodule handle) {
  return call(__func__, Needs::release, [&] {
    drain(current_context());
    unload(*driver().modules.remove(handle));
  });
}

API cuModuleGetFunction(CUfunction* result, CUmodule handle, const char* name) {
  return call(__func__, [&](Context& context) {
    require(name, "the name is null");
    LoadedModule& loaded = *driver().modules.get(handle, context);
    for (const Function& f : loaded.module->functions) {
      if (!f.is_kernel || f.code.empty() || f.name != name) continue;
      CUfunction& known = loaded.kernels[name];
      if (!known) {
        known = driver().kernels.add(
            {&context, loaded.module, &f, kDefaultSharedLimit - f.shared_bytes});
      }
      out(result) = known;
      return;
    }
    throw Error{CUDA_ERROR_NOT_FOUND, ""};
  });
}

API cuModuleGetGlobal(CUdeviceptr* address, size_t* size, CUmodule handle, const char* name) {
  return call(__func__, [&](Context& context) {
    require(name, "the name is null");
    const auto& variables = driver().modules.get(handle, context)->module->variables;
    const auto found = variables.find(name);
    if (found == variables.end()) throw Error{CUDA_ERROR_NOT_FOUND, ""};
    if (address) *address = found->second.address;
    if (size) *size = found->second.size;
  });
}

API cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return call(__func__, [&](Context&) {
    Kernel& kernel = *driver().kernels.get(handle);
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) return;
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, "it cannot be set");
    require(u32(value) <= opt_in_shared_limit() - kernel.function->shared_bytes,
            "that is more shared memory than the device has");
    kernel.max_dynamic_shared = value;
  });
}

API cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction handle, int threads,
                                                size_t dynamic_shared) {
  return call(__func__, [&](Context&) {
    require(threads > 0, "the block size is not positive");
    out(blocks) = blocks_per_multiprocessor(*driver().kernels.get(handle), threads, dynamic_shared);
  });
}

API cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned dynamic_shared,
                   CUstream stream, void** params, void** extra) {
  return call(__func__, [&](Context& context) {
    Driver& d = driver();
    const Kernel& kernel = *d.kernels.get(handle, context);
    const Dim3 grid{grid_x, grid_y, grid_z}, block{block_x, block_y, block_z};
    check_shape(kernel, grid, block, dynamic_shared);
    Launch launch{
        .module = kernel.module,
        .kernel = kernel.function,
        .grid = grid,
        .block = block,
        .dynamic_shared = dynamic_shared,
        .params = gather_params(*kernel.function, params, extra),
        .multiprocessors = d.settings.multiprocessors,
        .seats = d.settings.multiprocessors *
                 std::max(1u, blocks_per_multiprocessor(kernel, block.count(), dynamic_shared)),
        .seed = mix(d.settings.seed) + d.launches++,
        .diverge = d.settings.diverge,
        .watchdog = d.settings.watchdog,
        .allow_exited = d.settings.allow_exited,
        .count_traffic = !d.settings.stats.empty(),
    };
    submit(stream_of(context, stream),
           {[&d, launch = std::move(launch), running = std::shared_ptr<Grid>()]() mutable {
             if (!running) running = std::make_shared<Grid>(std::move(launch), d.memory, d.seats);
             if (!running->run_slice()) return false;
             if (running->launch.count_traffic) d.write_stats(stats_line(*running));
             return true;
           }});
  });
}

}  // namespace gpusim
