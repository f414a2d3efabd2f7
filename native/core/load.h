// Open-loop load: requests arrive on a schedule that does not wait for the model.
#pragma once

#include <cstdint>
#include <vector>

#include "request.h"

namespace dnm {

// Nanoseconds from the start of the schedule. `position` counts on from the lane's first, and is
// -1 for a request that was given up.
struct LoadSample {
  int64_t arrived_ns, started_ns, ended_ns, position;
};

struct LoadLane {
  std::vector<Request*> requests;  // of one session
  int64_t first_position;
};

struct Arrivals {
  double per_second;  // of a Poisson process
  uint64_t seed;
  int64_t backlog_ns;  // how late the lanes already are, from an earlier round
};

struct Served {
  std::vector<size_t> requests;  // for each lane
  int64_t backlog_ns;
};

// Serves `count` arrivals in order, each by the first lane that is free. Those that have not begun
// once twice the schedule and two seconds have passed are given up.
Served time_load(const std::vector<LoadLane>& lanes, Arrivals arrivals, LoadSample* samples,
                 size_t count);

}  // namespace dnm
