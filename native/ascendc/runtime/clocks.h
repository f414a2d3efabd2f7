// The order between one core's pipes.
//
// Calls run here in the order of the source, but on a device each pipe goes at its own pace. So
// each pipe counts its calls, and keeps a clock: how far every other pipe is known to have got.
#pragma once

#include <algorithm>
#include <array>

#include "ascendc/runtime.h"
#include "report.h"

namespace ascendc {

using Time = uint64_t;

struct Clock {
  std::array<Time, kPipes> times{};

  void join(const Clock& other) {
    for (int pipe = 0; pipe < kPipes; ++pipe)
      times[pipe] = std::max(times[pipe], other.times[pipe]);
  }
};

inline const char* name_of(Pipe pipe) {
  static const char* const kNames[] = {"S", "V", "MTE2", "MTE3"};
  return kNames[pipe];
}

class PipeClocks {
 public:
  // The scalar pipe issues every call, so each follows whatever that pipe has waited for.
  Time issue(Pipe pipe) {
    wait(pipe, clocks_[kScalar]);
    return ++clocks_[pipe].times[pipe];
  }
  const Clock& of(Pipe pipe) const { return clocks_[pipe]; }
  Time now(Pipe pipe) const { return clocks_[pipe].times[pipe]; }
  bool has_seen(Pipe pipe, Pipe other, Time time) const {
    return clocks_[pipe].times[other] >= time;
  }

  Clock once_done(Pipe pipe) const {
    Clock clock = clocks_[pipe];
    clock.join(clocks_[kScalar]);
    return clock;
  }
  void wait(Pipe pipe, const Clock& clock) {
    clocks_[pipe].join(clock);
    finished_[pipe] = std::max(finished_[pipe], clock.times[pipe]);
  }
  // A pipe's own copies start in order, but may end in any.
  bool may_overtake(Pipe pipe, Time earlier) const {
    return finished_[pipe] < earlier && earlier < now(pipe);
  }
  void presume_finished(Pipe pipe) { finished_[pipe] = now(pipe); }
  void scalar_waits_for(Pipe pipe) { wait(kScalar, once_done(pipe)); }
  void drain() {
    for (const Pipe pipe : {kVector, kCopyIn, kCopyOut}) scalar_waits_for(pipe);
  }

 private:
  std::array<Clock, kPipes> clocks_;
  std::array<Time, kPipes> finished_{};
};

}  // namespace ascendc
