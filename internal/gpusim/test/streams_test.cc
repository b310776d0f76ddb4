// Asynchronous work is held back until something waits for it.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "test/harness.h"

namespace {

CUstream new_stream(unsigned flags = CU_STREAM_NON_BLOCKING) {
  CUstream stream;
  ok(cuStreamCreate(&stream, flags));
  return stream;
}

CUevent recorded(CUstream stream) {
  CUevent event;
  ok(cuEventCreate(&event, CU_EVENT_BLOCKING_SYNC));
  ok(cuEventRecord(event, stream));
  return event;
}

u32& pinned_word() {
  void* pointer;
  ok(cuMemHostAlloc(&pointer, 4, 0));
  return *static_cast<u32*>(pointer);
}

CUfunction increment() { return load(ptx_kernel("red.add.u32 [%out], 1;")); }

TEST(a_result_arrives_only_with_a_wait) {
  const CUstream stream = new_stream();
  const CUdeviceptr word = zeroes(4);
  u32& host = pinned_word();
  ok(launch(increment(), {1, 5, 0, stream}, word));
  ok(cuMemcpyDtoHAsync(&host, word, 4, stream));
  ok(cuStreamSynchronize(new_stream()));
  equal(download(word)[0], 0);  // the legacy stream does not wait for a non-blocking one
  equal(host, kPoison32);
  ok(cuStreamSynchronize(stream));
  equal(host, 5);
}

TEST(a_buffer_reused_too_soon_sends_the_new_bytes) {
  const CUstream stream = new_stream();
  const CUdeviceptr word = allocate(4);
  u32& host = pinned_word() = 1;
  ok(cuMemcpyHtoDAsync(word, &host, 4, stream));
  host = 2;
  ok(cuStreamSynchronize(stream));
  equal(download(word)[0], 2);
}

TEST(a_missing_wait_between_streams) {
  for (const bool waits : {true, false}) {
    const CUstream first = new_stream(), second = new_stream();
    const CUdeviceptr word = zeroes(4), copy = allocate(4);
    ok(cuMemsetD32Async(word, 9, 1, first));
    if (waits) ok(cuStreamWaitEvent(second, recorded(first), 0));
    ok(cuMemcpyDtoDAsync(copy, word, 4, second));
    ok(cuCtxSynchronize());
    equal(download(copy)[0], waits ? 9 : 0);
  }
}

TEST(an_event_runs_only_what_precedes_it) {
  const CUstream stream = new_stream();
  const CUdeviceptr word = zeroes(4);
  const CUevent start = recorded(stream);
  ok(launch(increment(), {1, 1, 0, stream}, word));
  const CUevent middle = recorded(stream);
  ok(launch(increment(), {1, 1, 0, stream}, word));
  float milliseconds = -1;
  refused(cuEventElapsedTime(&milliseconds, start, middle), CUDA_ERROR_NOT_READY);
  ok(cuEventSynchronize(middle));
  equal(download(word)[0], 1);
  ok(cuEventElapsedTime(&milliseconds, start, middle));
  CHECK(milliseconds >= 0);
}

TEST(polling_is_refused_once_and_then_makes_progress) {
  const CUstream stream = new_stream();
  const CUdeviceptr word = zeroes(4);
  ok(launch(increment(), {1, 1, 0, stream}, word));
  const CUevent event = recorded(stream);
  refused(cuEventQuery(event), CUDA_ERROR_NOT_READY);
  equal(download(word)[0], 0);
  for (int tries = 0; cuStreamQuery(stream); tries++) CHECK(tries < 5);
  ok(cuEventQuery(event));
  equal(download(word)[0], 1);
}

TEST(the_legacy_stream_joins_blocking_streams) {
  const CUdeviceptr word = allocate(4);
  ok(cuMemsetD32(word, 10, 1));
  const CUstream stream = new_stream(CU_STREAM_DEFAULT);
  ok(launch(increment(), {1, 1, 0, stream}, word));
  ok(cuStreamDestroy(stream));  // its work still runs
  equal(download(word)[0], 11);
}

TEST(memsets_and_large_pageable_copies_return_early) {
  const CUstream stream = new_stream();
  u32& host = pinned_word();
  const auto seen_by_stream = [&](CUdeviceptr word) {
    ok(cuMemcpyDtoHAsync(&host, word, 4, stream));
    ok(cuStreamSynchronize(stream));
    return host;
  };
  equal(seen_by_stream(upload(std::vector<u32>(4, 3))), 3);
  const CUdeviceptr large = upload(std::vector<u32>(1 << 20, 3));
  equal(seen_by_stream(large), kPoison32);
  ok(cuStreamSynchronize(nullptr));
  ok(cuMemsetD32(large, 4, 1));
  equal(seen_by_stream(large), 3);
  equal(download(large)[0], 4);
}

TEST(asynchronous_copies_need_pinned_memory) {
  const CUstream stream = new_stream();
  const CUdeviceptr memory = allocate(16);
  u32 host[4] = {1, 2, 3, 4};
  refused(cuMemcpyHtoDAsync(memory, host, 8, stream), CUDA_ERROR_INVALID_VALUE, {"pinned"});
  refused(cuMemcpyDtoHAsync(host, memory, 8, stream), CUDA_ERROR_INVALID_VALUE, {"pinned"});
  refused(cuMemcpyAsync(memory, CUdeviceptr(host), 8, stream), CUDA_ERROR_INVALID_VALUE,
          {"pinned"});
  ok(cuMemHostRegister(host, 8, 0));
  refused(cuMemHostRegister(host + 1, 8, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  refused(cuMemcpyHtoDAsync(memory, host, 12, stream), CUDA_ERROR_INVALID_VALUE, {"out of bounds"});
  ok(cuMemcpyHtoDAsync(memory, host, 8, stream));
  ok(cuMemHostUnregister(host));
  equal(download(memory, 2)[1], 2);
}

TEST(many_threads_share_a_context) {
  CUcontext context;
  ok(cuCtxGetCurrent(&context));
  const CUfunction kernel = increment();
  std::atomic<int> right = 0;
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      ok(cuCtxPushCurrent(context));
      const CUstream stream = new_stream();
      u32& host = pinned_word();
      for (u32 blocks = 1; blocks <= 50; blocks++) {
        const CUdeviceptr word = allocate(4);
        ok(cuMemsetD32Async(word, 0, 1, stream));
        ok(launch(kernel, {blocks, 256, 0, stream}, word));
        ok(cuMemcpyDtoHAsync(&host, word, 4, stream));
        ok(cuEventSynchronize(recorded(stream)));
        right += host == blocks * 256;
        ok(cuMemFree(word));
      }
      ok(cuCtxPopCurrent(nullptr));
    });
  }
  threads.clear();
  equal(right, 8 * 50);
}

// Starts a thread that waits for a kernel, which runs until the pinned word is 1. Returns once the
// kernel has been seen to run.
std::jthread start_endless_kernel(u32& flag) {
  CUcontext context;
  ok(cuCtxGetCurrent(&context));
  const CUstream stream = new_stream();
  ok(launch(
      load(ptx_kernel("st.volatile.u32 [%out], 0;"
                      "L: ld.volatile.u32 %r0, [%out]; setp.ne.u32 %p0, %r0, 1; @%p0 bra L;")),
      {1, 1, 0, stream}, &flag));
  std::jthread waiter([=] {
    ok(cuCtxSetCurrent(context));
    ok(cuStreamSynchronize(stream));
  });
  while (std::atomic_ref(flag).load()) std::this_thread::yield();
  return waiter;
}

TEST(other_threads_are_served_during_a_long_kernel) {
  u32& flag = pinned_word();
  const CUdeviceptr word = zeroes(4);
  const std::jthread waiter = start_endless_kernel(flag);
  ok(launch(increment(), {1, 3}, word));
  const u32 got = download(word)[0];
  std::atomic_ref(flag).store(1);
  equal(got, 3);
}

TEST(a_process_can_die_during_a_long_kernel) {
  for (const bool by_signal : {true, false}) {
    const pid_t child = fork();
    if (!child) {
      start_endless_kernel(pinned_word()).detach();
      signal(SIGINT, SIG_DFL);
      if (by_signal) raise(SIGINT);
      std::exit(3);
    }
    int status;
    equal(waitpid(child, &status, 0), child);
    equal(by_signal ? WTERMSIG(status) : WEXITSTATUS(status), by_signal ? SIGINT : 3);
  }
}

}  // namespace
