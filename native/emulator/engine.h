// ONNX Runtime, reached through the Python process that loaded this library. These calls take the
// GIL, so the machine's lock must not be held.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace emu {

// Mirrored in dnmetis_orch/emulator/engine.py. A run sets the outputs' ranks and dims.
struct EngineTensor {
  char* data;
  size_t bytes, rank;
  int64_t dims[16];
};

int64_t engine_load(const char* om_path);
void engine_run(int64_t handle, std::vector<EngineTensor>& tensors);
void engine_unload(int64_t handle);
// For single operators. Takes JSON, and answers how long a launch lasts, in nanoseconds.
int64_t engine_ask(const std::string& request);

}  // namespace emu
