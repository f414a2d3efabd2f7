// The commonest lookup, three planes of 4-byte elements, with the table held in AVX-512 registers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace dnm {

// Returns how many of the first pixels it has done: none on a processor without VBMI.
size_t translate_planes_vbmi(const uint32_t* table, const uint8_t* image, size_t pixels,
                             uint32_t* planes);

}  // namespace dnm
