// Streams and events.
#include <algorithm>
#include <utility>

#include "machine.h"

using namespace emu;

namespace {

constexpr size_t kMostEvents = 1023;
constexpr aclError kEventUnfinished = 107006;

void run_up_to(Stream& stream, uint64_t position) {
  while (stream.finished < position && !stream.tasks.empty()) {
    const auto task = std::move(stream.tasks.front());
    stream.tasks.pop_front();
    try {
      task();
    } catch (const Failure& failure) {
      if (!stream.fault) stream.fault = failure;  // the stream carries on
    }
    ++stream.finished;
  }
}

void drain(Stream& stream) {
  run_up_to(stream, stream.queued);
  wait_until(stream.free_at_ns);
}

aclrtEvent create_event(bool reusable) {
  require_context();
  if (machine().events.size() == kMostEvents) throw Failure{kNoEvents, "events are used up"};
  return adopt(machine().events, Event{reusable, {}});
}

Marker recorded(aclrtEvent handle) {
  const Marker marker = find(machine().events, handle)->recorded;
  if (!marker.stream) violation(kRtInvalid, "wait for an event that was never recorded");
  return marker;
}

}  // namespace

std::shared_ptr<Stream> emu::find_stream(aclrtStream handle) {
  const auto stream = find(machine().streams, handle);
  if (stream->context != require_context()) violation(kStreamContext, "another context's stream");
  return stream;
}

bool emu::is_pending(const Marker& marker) {
  return marker.stream && marker.stream->finished < marker.position;
}

int64_t emu::enqueue(Stream& stream, int64_t& engine_free_at_ns, int64_t duration_ns,
                     std::function<void()> task) {
  const int64_t start = std::max({now_ns(), stream.free_at_ns, engine_free_at_ns});
  engine_free_at_ns = stream.free_at_ns = start + duration_ns;
  stream.tasks.push_back(std::move(task));
  ++stream.queued;
  return start;
}

aclError aclrtCreateStream(aclrtStream* handle) {
  return enter(__func__, [&] {
    Stream stream{};
    stream.context = require_context();
    *handle = adopt(machine().streams, std::move(stream));
  });
}

aclError aclrtDestroyStream(aclrtStream handle) {
  return enter(__func__, [&] {
    drain(*find_stream(handle));
    destroy(machine().streams, handle);
  });
}

aclError aclrtSynchronizeStream(aclrtStream handle) {
  return enter(__func__, [&] {
    const auto stream = find_stream(handle);
    drain(*stream);
    if (const auto fault = std::exchange(stream->fault, std::nullopt)) throw *fault;
  });
}

aclError aclrtCreateEvent(aclrtEvent* event) {
  return enter(__func__, [&] { *event = create_event(false); });
}

aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) {
  return enter(__func__, [&] { *event = create_event(true); });
}

aclError aclrtDestroyEvent(aclrtEvent handle) {
  return enter(__func__, [&] {
    if (is_pending(find(machine().events, handle)->recorded)) {
      violation(kRtInvalid, "event destroyed before it happened");
    }
    destroy(machine().events, handle);
  });
}

aclError aclrtRecordEvent(aclrtEvent handle, aclrtStream stream_handle) {
  return enter(__func__, [&] {
    const auto stream = find_stream(stream_handle);
    Event& event = *find(machine().events, handle);
    if (event.recorded.stream && !event.reusable)
      violation(kRtInvalid, "plain event recorded twice");
    event.recorded = {stream, stream->queued, std::max(now_ns(), stream->free_at_ns)};
  });
}

aclError aclrtStreamWaitEvent(aclrtStream handle, aclrtEvent event) {
  return enter(__func__, [&] {
    const Marker marker = recorded(event);
    int64_t not_before = marker.time_ns;
    enqueue(*find_stream(handle), not_before, 0,
            [marker] { run_up_to(*marker.stream, marker.position); });
  });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return enter(__func__, [&] {
    require_context();
    const Marker marker = recorded(event);
    run_up_to(*marker.stream, marker.position);
    wait_until(marker.time_ns);
  });
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  return enter(__func__, [&] {
    if (is_pending(recorded(end))) violation(kEventUnfinished, "the event has not happened yet");
    *milliseconds = static_cast<float>(recorded(end).time_ns - recorded(start).time_ns) / 1e6f;
  });
}
