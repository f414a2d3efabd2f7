#include "launches.h"

#include <chrono>
#include <stdexcept>

namespace dnm {
namespace {

void* pointer(uintptr_t address) { return reinterpret_cast<void*>(address); }

int launch_once(const Launches& launches) {
  const uintptr_t* a = launches.arguments.data();
  void* stream = pointer(launches.stream);
  if (launches.arguments.size() == 3) {
    using SecondPhase = int(void*, uint64_t, void*, void*);
    return reinterpret_cast<SecondPhase*>(launches.launch)(pointer(a[0]), a[1], pointer(a[2]),
                                                           stream);
  }
  using Execute = int(void*, int, void*, void*, int, void*, void*, void*, void*);
  return reinterpret_cast<Execute*>(launches.launch)(pointer(a[0]), int(a[1]), pointer(a[2]),
                                                     pointer(a[3]), int(a[4]), pointer(a[5]),
                                                     pointer(a[6]), pointer(a[7]), stream);
}

}  // namespace

Queued queue_launches(const Launches& launches, size_t count) {
  if (launches.arguments.size() != 3 && launches.arguments.size() != 8) {
    throw std::invalid_argument("a launch takes 3 or 8 arguments");
  }
  const auto record = [&](uintptr_t event) {
    return reinterpret_cast<int (*)(void*, void*)>(launches.record_event)(pointer(event),
                                                                          pointer(launches.stream));
  };
  int status = record(launches.start_event);
  const auto start = std::chrono::steady_clock::now();
  for (size_t i = 0; i < count && status == 0; ++i) status = launch_once(launches);
  const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - start;
  return {status ? status : record(launches.end_event), elapsed.count()};
}

}  // namespace dnm
