#pragma once

#include "machine.h"

namespace emu {

Model& find_model(uint32_t id);      // in any context
Model& find_own_model(uint32_t id);  // in the calling thread's

}  // namespace emu
