#pragma once

#include <cstddef>
#include <cstdint>

namespace dnm {

// A channel's value is (level / scale - mean) / std.
struct Terms {
  float scale, mean, std;
};

struct Lookup {
  const void* table;  // [channels][256] elements
  size_t element_size;
  size_t channels;
  bool planar;                   // write channel by channel (CHW), not pixel by pixel (HWC)
  const Terms* terms = nullptr;  // [channels], for a float32 table that was made from them
};

// Normalises, converts and transposes an interleaved 8-bit image in one pass.
void apply_lookup(const Lookup& lookup, const uint8_t* image, size_t pixels, void* target);

}  // namespace dnm
