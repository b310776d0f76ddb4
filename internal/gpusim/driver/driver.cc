// The frame of a call, planned failures, and what the simulator reports about itself.
#include "driver/driver.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "gpusim.h"

namespace gpusim {
namespace {

void write_file(const std::string& path, int mode, const std::string& text) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | mode, 0666);
  if (file < 0 || write(file, text.data(), text.size()) != ssize_t(text.size())) {
    std::fprintf(stderr, "gpusim: cannot write %s: %s\n", path.c_str(), std::strerror(errno));
  }
  if (file >= 0) close(file);
}

CUresult planned_failure(std::string_view call) {
  const u64 use = ++driver().uses[call];
  for (const PlannedFailure& failure : driver().failures) {
    if (failure.call == call && (failure.once ? use == failure.from : use >= failure.from)) {
      return failure.code;
    }
  }
  return CUDA_SUCCESS;
}

// A later cuInit reads the environment again, but keeps a plan that gpusimReset has set unless
// GPUSIM_FAIL has changed since.
void configure() {
  Driver& d = driver();
  Settings fresh = Settings::from_environment();
  if (fresh.fail != d.settings.fail) {
    d.failures = PlannedFailure::parse(fresh.fail);
    d.uses.clear();
  }
  if (fresh.seed != d.settings.seed) d.launches = 0;
  d.settings = std::move(fresh);
}

}  // namespace

Driver& driver() {
  static Driver* const instance = new Driver;
  return *instance;
}

std::vector<Context*>& context_stack() {
  // A program may call the driver from its exit handlers, after thread-local destructors have run.
  // A pthread key's destructor frees the stack when a thread ends, but not when the process does.
  static const pthread_key_t key = [] {
    pthread_key_t made;
    pthread_key_create(&made,
                       [](void* stack) { delete static_cast<std::vector<Context*>*>(stack); });
    return made;
  }();
  if (!pthread_getspecific(key)) pthread_setspecific(key, new std::vector<Context*>);
  return *static_cast<std::vector<Context*>*>(pthread_getspecific(key));
}

Context& current_context() {
  if (context_stack().empty()) {
    fail(CUDA_ERROR_INVALID_CONTEXT, "the calling thread has no current context");
  }
  Context& context = *context_stack().back();
  if (!context.active) {
    fail(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the current context has been destroyed or released");
  }
  return context;
}

CUresult report(std::string_view call, const Error& error) {
  if (!error.message.empty()) {
    std::fprintf(stderr, "gpusim: %.*s: %s: %s\n", int(call.size()), call.data(),
                 error_name(error.code), error.message.c_str());
  }
  return error.code;
}

void require(bool condition, const char* complaint) {
  if (!condition) throw Error{CUDA_ERROR_INVALID_VALUE, complaint};
}

CUresult run_call(const char* name, Needs needs, void (*body)(void*), void* closure) {
  const std::string_view call = unversioned(name);
  const std::lock_guard held(driver().lock);
  try {
    if (call == "cuInit") configure();
    const CUresult planned = planned_failure(call);
    if (needs != Needs::nothing && !driver().initialised) {
      fail(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
    }
    Context* context = needs >= Needs::context ? &current_context() : nullptr;
    if (is_sticky(planned) && !context_stack().empty()) {
      poison_context(*context_stack().back(), planned);
    }
    const auto outcome = [&] { return context && context->fault ? context->fault : planned; };
    if (!outcome() || needs == Needs::release || needs == Needs::init_release) body(closure);
    return outcome();
  } catch (const Error& error) {
    return report(call, error);
  } catch (const std::bad_alloc&) {
    return report(call, {CUDA_ERROR_OUT_OF_MEMORY, "the host is out of memory"});
  }
}

std::string Driver::summary() const {
  std::string calls;
  for (const auto& [call, count] : uses) {
    calls += format("%s\"%s\":%lu", calls.empty() ? "" : ",", std::string(call).c_str(), count);
  }
  u64 retains = 0, created = 0, faulted = 0;
  for (const Context& context : contexts) {
    retains += context.retains;
    created += context.active && !context.primary;
    faulted += context.fault != CUDA_SUCCESS;
  }
  return format(
      "{\"calls\":{%s},\"device_allocations\":%lu,\"pinned_allocations\":%lu,\"streams\":%zu,"
      "\"events\":%zu,\"modules\":%zu,\"context_retains\":%lu,\"contexts\":%lu,"
      "\"faulted_contexts\":%lu,\"device_bytes\":%lu,\"peak_device_bytes\":%lu}\n",
      calls.c_str(), memory.live(Allocation::device),
      memory.live(Allocation::pinned) + memory.live(Allocation::registered), streams.size(),
      events.size(), modules.size(), retains, created, faulted, memory.used(), memory.peak());
}

void Driver::write_summary() const {
  if (!settings.summary.empty()) write_file(settings.summary, O_TRUNC, summary());
}

void Driver::write_stats(const std::string& json_line) const {
  if (!settings.stats.empty()) write_file(settings.stats, O_APPEND, json_line + "\n");
}

API cuInit(unsigned flags) {
  return call(__func__, Needs::nothing, [&] {
    require(flags == 0, "the flags must be 0");
    if (driver().settings.visible.empty()) throw Error{CUDA_ERROR_NO_DEVICE, ""};
    driver().initialised = true;
    driver().write_summary();
  });
}

API cuDriverGetVersion(int* version) {
  return call(__func__, Needs::nothing,
              [&] { out(version) = Settings::from_environment().driver_version; });
}

API cuGetProcAddress(const char* symbol, void** function, int version, cuuint64_t,
                     CUdriverProcAddressQueryResult* status) {
  // Other calls that have a second version have had it since before CUDA 12.
  constexpr std::pair<const char*, int> kSince[] = {{"cuCtxCreate_v4", 12050},
                                                    {"cuCtxCreate_v3", 11040},
                                                    {"cuCtxSynchronize_v2", 13000},
                                                    {"cuCtxGetDevice_v2", 13000},
                                                    {"cuGetProcAddress_v2", 12000}};
  return call(__func__, Needs::nothing, [&] {
    require(symbol, "the symbol is null");
    out(function) = nullptr;
    for (const char* suffix : {"_v4", "_v3", "_v2", ""}) {
      const std::string name = symbol + std::string(suffix);
      bool too_new = false;
      for (const auto& [late, since] : kSince) too_new |= name == late && version < since;
      if (!too_new && !*function) *function = own_symbol(name);
    }
    if (status) {
      *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    }
  });
}

// NVRTC 13 asks for this private table whenever a driver is present, and does without it.
API cuGetExportTable(const void**, const CUuuid*) { return CUDA_ERROR_NOT_SUPPORTED; }

#undef cuGetProcAddress
API cuGetProcAddress(const char* symbol, void** function, int version, cuuint64_t flags) {
  const CUresult result = cuGetProcAddress_v2(symbol, function, version, flags, nullptr);
  return result || *function ? result : CUDA_ERROR_NOT_FOUND;
}

extern "C" int gpusimReset(const char* spec) {
  Driver& d = driver();
  const std::lock_guard held(d.lock);
  try {
    d.failures = PlannedFailure::parse(spec ? spec : "");
  } catch (const Error& error) {
    return report(__func__, error);
  }
  d.uses.clear();
  d.memory.reset_peak();
  for (Context& context : d.contexts) context.fault = CUDA_SUCCESS;
  return 0;
}

extern "C" const char* gpusimSummary() {
  thread_local std::string text;
  const std::lock_guard held(driver().lock);
  return (text = driver().summary()).c_str();
}

}  // namespace gpusim
