// The commonest lookup, three planes of float32, computed instead, eight levels at a time with AVX2
// or NEON. IEEE arithmetic gives the table's very bits.
#pragma once

#include "lookup.h"

namespace dnm {

// Returns how many of the first pixels it has done: none on a processor with neither.
size_t compute_planes(const Terms* terms, const uint8_t* image, size_t pixels, float* planes);

}  // namespace dnm
