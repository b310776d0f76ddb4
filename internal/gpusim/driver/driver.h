// The driver's state, and the frame in which each exported call runs.
//
// One lock covers everything. There is no thread of its own: queued work runs only inside a call
// that waits for it, a slice at a time, and the lock is offered to other threads between slices.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "driver/settings.h"
#include "machine/machine.h"

#define API extern "C" CUresult CUDAAPI

namespace gpusim {

struct Context;
struct Stream;

// Marker is a point in a stream: all that was submitted before it.
struct Marker {
  std::shared_ptr<Stream> stream;
  u64 position = 0;

  bool reached() const;
};

struct Work {
  std::function<bool()> run;  // does a slice and says whether that was the last; may be empty
  std::vector<Marker> after = {};
  u64 serial = 0;  // submission order across streams
};

struct Stream {
  Context* context;
  unsigned flags = 0;
  std::deque<Work> queue = {};
  u64 submitted = 0;
  u64 polled = 0;  // the furthest position that a query has already refused once
};

inline bool Marker::reached() const {
  return !stream || stream->submitted - stream->queue.size() >= position;
}

struct Event {
  Context* context;
  unsigned flags;
  Marker marker = {};
  std::shared_ptr<double> milliseconds = {};  // when the marker was reached
};

struct LoadedModule {
  Context* context;
  std::shared_ptr<Module> module;
  std::map<std::string, CUfunction, std::less<>> kernels = {};
};

struct Kernel {
  Context* context;
  std::shared_ptr<const Module> module;
  const Function* function;
  u32 max_dynamic_shared;
};

// A context's address is its handle. None is ever freed, so a stale handle is merely inactive.
struct Context {
  int device;
  bool primary;
  bool active = false;
  u32 retains = 0;
  CUresult fault = CUDA_SUCCESS;
  std::shared_ptr<Stream> legacy = {};
  std::vector<std::shared_ptr<Stream>> busy = {};  // the streams that may have work queued
};

// Handles gives out values that are never reused, so that a use after destruction is caught.
template <class Handle, class T>
class Handles {
 public:
  Handles(const char* noun, u64 first) : noun_(noun), next_(first) {}

  Handle add(T object) {
    const auto handle = reinterpret_cast<Handle>(next_ += 16);
    objects_[handle] = std::make_shared<T>(std::move(object));
    return handle;
  }
  std::shared_ptr<T> get(Handle handle) const {
    const auto found = objects_.find(handle);
    if (found == objects_.end()) fail(CUDA_ERROR_INVALID_HANDLE, "no such %s", noun_);
    return found->second;
  }
  // As get, for a call in which the object must belong to the current context.
  std::shared_ptr<T> get(Handle handle, const Context& context) const {
    const auto object = get(handle);
    if (object->context != &context) {
      fail(CUDA_ERROR_INVALID_HANDLE, "the %s belongs to another context", noun_);
    }
    return object;
  }
  std::shared_ptr<T> remove(Handle handle) {
    const auto object = get(handle);
    objects_.erase(handle);
    return object;
  }
  template <class Test>
  void remove_if(Test test) {
    std::erase_if(objects_, [&](const auto& entry) { return test(*entry.second); });
  }
  template <class Test>
  bool any(Test test) const {
    for (const auto& entry : objects_) {
      if (test(*entry.second)) return true;
    }
    return false;
  }
  size_t size() const { return objects_.size(); }

 private:
  const char* noun_;
  u64 next_;
  std::map<Handle, std::shared_ptr<T>> objects_;
};

// FairLock goes to a waiting thread before the one that has just released it.
class FairLock {
 public:
  void lock() {
    const std::lock_guard turn(turnstile_);
    held_.lock();
  }
  void unlock() { held_.unlock(); }

 private:
  std::mutex turnstile_, held_;
};

struct Driver {
  FairLock lock;
  bool initialised = false;
  Settings settings;
  std::vector<PlannedFailure> failures;
  std::map<std::string_view, u64> uses;

  Memory memory;  // one address space for all devices, as under unified addressing
  SeatPool seats;
  std::deque<Context> contexts;
  Handles<CUstream, Stream> streams{"stream", 0x5410'0000'0000};
  Handles<CUevent, Event> events{"event", 0x5420'0000'0000};
  Handles<CUmodule, LoadedModule> modules{"module", 0x5430'0000'0000};
  Handles<CUfunction, Kernel> kernels{"function", 0x5440'0000'0000};
  u64 submitted = 0, launches = 0;

  std::string summary() const;
  void write_summary() const;
  void write_stats(const std::string& json_line) const;
};

// Never destroyed, so that a process can exit while another thread runs a kernel.
Driver& driver();

// The calling thread's contexts; the last is current.
std::vector<Context*>& context_stack();
Context& current_context();

// What a call needs before its body runs. A `release` frees its object even when it then reports a
// sticky or planned failure, so that the live counts show whether the program tried.
enum class Needs { nothing, init, init_release, context, release };

CUresult run_call(const char* name, Needs needs, void (*body)(void*), void* closure);

template <class Body>
CUresult call(const char* name, Needs needs, Body body) {
  return run_call(name, needs, [](void* closure) { (*static_cast<Body*>(closure))(); }, &body);
}

// The usual call, which needs a current and healthy context.
template <class Body>
CUresult call(const char* name, Body body) {
  return call(name, Needs::context, [&] { body(current_context()); });
}

CUresult report(std::string_view call, const Error& error);  // prints it and returns its code
void require(bool condition, const char* complaint);         // or CUDA_ERROR_INVALID_VALUE

template <class T>
T& out(T* pointer) {
  require(pointer, "a pointer for a result is null");
  return *pointer;
}

// In device.cc.
constexpr u32 kThreadsPerMultiprocessor = 1024, kBlocksPerMultiprocessor = 16;
constexpr Dim3 kMaxBlock{1024, 1024, 64}, kMaxGrid{INT32_MAX, 65535, 65535};
u32 opt_in_shared_limit();
int physical_device(CUdevice device);

// In queue.cc.
std::shared_ptr<Stream> stream_of(Context& context, CUstream handle);
Marker submit(const std::shared_ptr<Stream>& stream, Work work);
void wait_for(const Marker& marker);
void poll(const Marker& marker);  // throws CUDA_ERROR_NOT_READY
void drain(Context& context);
void poison_context(Context& context, CUresult fault);  // also drops its queued work
void check_health(const Context& context);

// In memory.cc and module.cc.
u64 device_bytes_free(const Context& context);
void unload(const LoadedModule& loaded);

}  // namespace gpusim
