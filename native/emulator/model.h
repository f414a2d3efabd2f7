#pragma once

#include "machine.h"

namespace emu {

Model& find_model(uint32_t id);      // in any context
Model& find_own_model(uint32_t id);  // in the calling thread's

// If the dump is on for a model that was just loaded.
void start_dump(const Model& model, const std::string& path, uint32_t id);
// To its subscriber, if it has one: the tasks of an execution that takes this long.
void publish_times(const Model& model, int64_t duration_ns);

}  // namespace emu
