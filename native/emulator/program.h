// An emulated .om, as dnmetis_orch/emulator/program.py writes it.
#pragma once

#include <string>
#include <vector>

#include "acl_api.h"

namespace emu {

using Dims = std::vector<int64_t>;

struct Tensor {
  std::string name;
  acl::DataType type;
  size_t bytes;
  int aipp_type, aipp_format;
  Dims dims;
  std::vector<unsigned char> aipp_settings = {};
};

struct Gear {
  std::vector<Dims> inputs, outputs;
};

struct Timing {
  double latency_us = 0, first_us = 0, copy_us_per_mb = 0, spin_us = 200;
  double noise = 0, stall_rate = 0, stall_factor = 10, drift = 0, drift_seconds = 5;
  double jitter_us = 0.5;
};

struct Task {
  double us = 0;
  std::string type, name;
};

struct Program {
  static Program read(const std::string& path);

  std::string shapes = "static";  // static, batch, image, dims or range
  std::string faults, soc;
  std::vector<size_t> order;  // the inputs, as --input_shape named them
  size_t file_size = 0;
  bool synthetic = false;
  std::vector<Tensor> inputs, outputs;  // inputs end with any AIPP's and any gear's own
  std::vector<Gear> gears;
  Timing timing;
  std::vector<Task> tasks;

  size_t data_inputs() const { return inputs.size() - !gears.empty(); }
};

size_t byte_size(const Dims& dims, const acl::DataType& type);  // 0 if a dim is free
// Chips of one family run each other's models. Empty for an unknown one.
std::string family_of(const std::string& soc);

}  // namespace emu
