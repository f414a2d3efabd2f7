#include "options.h"

#include <algorithm>
#include <sstream>
#include <stdexcept>

namespace acl {
namespace {

int parse_policy(const std::string& value) {
  const char* const names[] = {"huge_first", "huge_only", "normal_only"};
  for (int policy = 0; policy < 3; ++policy) {
    if (value == names[policy] || value == std::to_string(policy)) return policy;
  }
  throw std::runtime_error("malloc_policy is huge_first, huge_only or normal_only, not " + value);
}

std::vector<size_t> parse_sizes(const std::string& value) {
  std::vector<size_t> sizes;
  std::istringstream list(value + ",");
  for (std::string item; std::getline(list, item, ',');) {
    char* end = nullptr;
    const long long size = std::strtoll(item.c_str(), &end, 10);
    if (size <= 0 || *end != '\0') {
      throw std::runtime_error("output_bytes is a comma-separated list of sizes, not " + value);
    }
    sizes.push_back(static_cast<size_t>(size));
  }
  return sizes;
}

}  // namespace

Options::Options(const dnm_config& config) {
  for (size_t i = 0; i < config.option_count; ++i) {
    const std::string key = config.options[i].key, value = config.options[i].value;
    if (key == "libraries") {
      libraries = value;
    } else if (key == "shares_threads") {
      shares_threads = true;
    } else if (key == "acl_json") {
      acl_json = value;
    } else if (key == "malloc_policy") {
      malloc_policy = parse_policy(value);
    } else if (key == "saturation") {
      saturation = value == "true";
    } else if (key == "aipp") {
      aipp = aipp_from_hex(value);
    } else if (key == "gear_order") {
      std::istringstream lines(value);
      for (std::string name; std::getline(lines, name);) gear_order.push_back(name);
    } else if (key == "output_bytes") {
      output_bytes = parse_sizes(value);
    } else {
      throw std::runtime_error("the acl backend has no option '" + key + "'");
    }
  }
}

size_t Options::room_for_output(size_t index) const {
  return output_bytes[std::min(index, output_bytes.size() - 1)];
}

}  // namespace acl
