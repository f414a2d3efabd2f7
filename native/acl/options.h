#pragma once

#include <optional>
#include <string>
#include <vector>

#include "aipp.h"

namespace acl {

struct Options {
  explicit Options(const dnm_config& config);

  // Room for an output whose size ACL cannot tell before the run.
  size_t room_for_output(size_t index) const;

  std::string libraries = "libascendcl.so";
  std::string acl_json;
  bool shares_threads = false;  // with other code, which may change their current context
  int malloc_policy = 0;
  std::optional<bool> saturation;
  std::optional<AippSettings> aipp;
  std::vector<std::string> gear_order;  // input names, as a dims gear lists them
  std::vector<size_t> output_bytes{size_t{16} << 20};
};

}  // namespace acl
