// Streams and events. Work is held back until something waits for it, and then only that work and
// what it is ordered after is run, so each missing wait leaves something undone.
#include <algorithm>
#include <chrono>

#include "driver/driver.h"

namespace gpusim {
namespace {

Marker end_of(const std::shared_ptr<Stream>& stream) { return {stream, stream->submitted}; }

bool is_blocking(const Stream& stream) { return !(stream.flags & CU_STREAM_NON_BLOCKING); }

// Runs one slice of the first thing that stands before an unreached marker.
void step_towards(Marker marker) {
  for (;;) {
    const std::vector<Marker>& after = marker.stream->queue.front().after;
    const auto unmet = std::ranges::find_if_not(after, &Marker::reached);
    if (unmet == after.end()) break;
    marker = *unmet;
  }
  Stream& stream = *marker.stream;
  try {
    const Work& work = stream.queue.front();
    if (!work.run || work.run()) stream.queue.pop_front();
  } catch (const Error& error) {
    report("queued work", error);
    poison_context(*stream.context, error.code);
  }
}

void run_until(const Marker& marker) {
  while (!marker.reached()) {
    step_towards(marker);
    driver().lock.unlock();
    driver().lock.lock();
  }
}

// The legacy stream stands for the blocking streams too, so it needs a mark of its own.
Marker everything_in(Context& context, CUstream handle) {
  const auto stream = stream_of(context, handle);
  const auto holds_up = [](const auto& other) {
    return is_blocking(*other) && !other->queue.empty();
  };
  if (stream == context.legacy && stream->queue.empty() &&
      std::ranges::any_of(context.busy, holds_up)) {
    return submit(stream, {});
  }
  return end_of(stream);
}

double now_in_milliseconds() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double, std::milli>(now).count();
}

}  // namespace

std::shared_ptr<Stream> stream_of(Context& context, CUstream handle) {
  if (!handle || handle == CU_STREAM_LEGACY) return context.legacy;
  if (handle != CU_STREAM_PER_THREAD) return driver().streams.get(handle, context);
  thread_local std::map<Context*, std::shared_ptr<Stream>> own;
  if (!own[&context]) own[&context] = std::make_shared<Stream>(Stream{&context});
  return own[&context];
}

Marker submit(const std::shared_ptr<Stream>& stream, Work work) {
  Context& context = *stream->context;
  std::erase_if(context.busy, [](const auto& other) { return other->queue.empty(); });
  for (const auto& other : context.busy) {
    const bool one_is_legacy = (stream == context.legacy) != (other == context.legacy);
    if (one_is_legacy && is_blocking(*stream) && is_blocking(*other)) {
      work.after.push_back(end_of(other));
    }
  }
  if (stream->queue.empty()) context.busy.push_back(stream);
  work.serial = ++driver().submitted;
  stream->queue.push_back(std::move(work));
  stream->submitted++;
  return end_of(stream);
}

void wait_for(const Marker& marker) {
  run_until(marker);
  if (marker.stream) check_health(*marker.stream->context);
}

// The first query finds work unfinished. Asking again is a way of waiting, and moves it on.
void poll(const Marker& marker) {
  if (marker.reached()) return;
  if (marker.stream->polled >= marker.position) step_towards(marker);
  marker.stream->polled = std::max(marker.stream->polled, marker.position);
  check_health(*marker.stream->context);
  if (!marker.reached()) throw Error{CUDA_ERROR_NOT_READY, ""};
}

// The stream that was used last goes first: the order least kind to a missing wait.
void drain(Context& context) {
  std::map<u64, Marker, std::greater<>> ends;
  for (const auto& stream : context.busy) {
    if (!stream->queue.empty()) ends[stream->queue.back().serial] = end_of(stream);
  }
  for (const auto& [serial, end] : ends) run_until(end);
}

void poison_context(Context& context, CUresult fault) {
  if (!context.fault) context.fault = fault;
  for (const auto& stream : context.busy) stream->queue.clear();
  context.busy.clear();
}

void check_health(const Context& context) {
  if (context.fault) throw Error{context.fault, ""};
}

API cuStreamCreate(CUstream* handle, unsigned flags) {
  return call(__func__, [&](Context& context) {
    require(flags <= CU_STREAM_NON_BLOCKING, "unknown flags");
    CUstream& result = out(handle);
    result = driver().streams.add({&context, flags});
  });
}

API cuStreamDestroy(CUstream handle) {
  return call(__func__, Needs::release, [&] { driver().streams.remove(handle); });
}

API cuStreamSynchronize(CUstream handle) {
  return call(__func__,
              [&](Context& context) { wait_for(submit(stream_of(context, handle), {})); });
}

API cuStreamQuery(CUstream handle) {
  return call(__func__, [&](Context& context) { poll(everything_in(context, handle)); });
}

API cuStreamWaitEvent(CUstream handle, CUevent event, unsigned flags) {
  return call(__func__, [&](Context& context) {
    require(flags == 0, "unknown flags");
    submit(stream_of(context, handle), {nullptr, {driver().events.get(event)->marker}});
  });
}

API cuEventCreate(CUevent* handle, unsigned flags) {
  return call(__func__, [&](Context& context) {
    require(!(flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)), "unknown flags");
    CUevent& result = out(handle);
    result = driver().events.add({&context, flags});
  });
}

API cuEventDestroy(CUevent handle) {
  return call(__func__, Needs::release, [&] { driver().events.remove(handle); });
}

API cuEventRecord(CUevent handle, CUstream stream) {
  return call(__func__, [&](Context& context) {
    Event& event = *driver().events.get(handle, context);
    const auto time = std::make_shared<double>();
    event.marker = submit(stream_of(context, stream), {[time] {
                            *time = now_in_milliseconds();
                            return true;
                          }});
    event.milliseconds = time;
  });
}

API cuEventSynchronize(CUevent handle) {
  return call(__func__, [&](Context&) { wait_for(Marker{driver().events.get(handle)->marker}); });
}

API cuEventQuery(CUevent handle) {
  return call(__func__, [&](Context&) { poll(driver().events.get(handle)->marker); });
}

#undef cuEventElapsedTime
API cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
  return call(__func__, [&](Context&) {
    const Event &from = *driver().events.get(start), &to = *driver().events.get(end);
    if (!from.milliseconds || !to.milliseconds ||
        ((from.flags | to.flags) & CU_EVENT_DISABLE_TIMING)) {
      fail(CUDA_ERROR_INVALID_HANDLE, "an event was never recorded, or has timing disabled");
    }
    if (!from.marker.reached() || !to.marker.reached()) throw Error{CUDA_ERROR_NOT_READY, ""};
    out(milliseconds) = *to.milliseconds - *from.milliseconds;
  });
}

API cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}

}  // namespace gpusim
