// The commonest lookup, three planes of float32, computed instead: AVX2 divides eight levels faster
// than it fetches them, and IEEE arithmetic gives the table's very bits.
#pragma once

#include "lookup.h"

namespace dnm {

// Returns how many of the first pixels it has done: none on a processor without AVX2.
size_t compute_planes_avx2(const Terms* terms, const uint8_t* image, size_t pixels, float* planes);

}  // namespace dnm
