// Dynamic AIPP: preprocessing on the device, with settings that the host gives at run time.
#pragma once

#include <string>

#include "shim.h"

namespace acl {

// Settings travel as hexadecimal, in an option and in a property.
std::string to_hex(const AippSettings& settings);
AippSettings aipp_from_hex(const std::string& text);

// The raw images that these settings take. `batch` may be free.
dnm_shape source_shape(const AippSettings& settings, int64_t batch);

struct DynamicAipp {
  AippSettings settings;
  size_t parameter_input, parameter_bytes;
  uint64_t batch;  // of the largest gear, which ACL insists on whatever gear runs

  void send(const Caller& acl, uint32_t model, aclmdlDataset* inputs) const;
};

}  // namespace acl
