// Timing one operator: many launches between two device events.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace dnm {

// Addresses, since the caller has resolved the functions and made the objects.
struct Launches {
  uintptr_t record_event, stream, start_event, end_event;
  uintptr_t launch;                  // aclnn's second phase, or aclopExecuteV2
  std::vector<uintptr_t> arguments;  // all but the stream: 3 for the first, 8 for the second
};

struct Queued {
  int status;       // of the call that failed, if one did
  int64_t host_ns;  // that the launches took
};

Queued queue_launches(const Launches& launches, size_t count);

}  // namespace dnm
