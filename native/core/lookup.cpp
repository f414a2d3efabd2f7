#include "lookup.h"

#include <cstring>
#include <stdexcept>

#include "lookup_vector.h"

namespace dnm {
namespace {

template <class Element, size_t kChannels>
void translate(const Lookup& lookup, const uint8_t* __restrict image, size_t pixels, void* target) {
  const auto* __restrict table = static_cast<const Element*>(lookup.table);
  auto* __restrict out = static_cast<Element*>(target);
  size_t pixel = 0;
  if constexpr (sizeof(Element) == 4 && kChannels == 3) {
    if (lookup.planar && lookup.terms) {
      pixel = compute_planes(lookup.terms, image, pixels, static_cast<float*>(target));
    }
  }
  // One store for each element is the bottleneck, so planes are written four pixels at a time.
  for (; lookup.planar && pixel + 4 <= pixels; pixel += 4) {
    typedef Element Four __attribute__((vector_size(4 * sizeof(Element))));
    for (size_t channel = 0; channel < kChannels; ++channel) {
      const Element* levels = table + channel * 256;
      const uint8_t* in = image + pixel * kChannels + channel;
      const Four four = {levels[in[0]], levels[in[kChannels]], levels[in[2 * kChannels]],
                         levels[in[3 * kChannels]]};
      std::memcpy(out + channel * pixels + pixel, &four, sizeof four);
    }
  }
  const size_t channel_step = lookup.planar ? pixels : 1;
  const size_t pixel_step = lookup.planar ? 1 : kChannels;
  for (; pixel < pixels; ++pixel) {
    for (size_t channel = 0; channel < kChannels; ++channel) {
      out[channel * channel_step + pixel * pixel_step] =
          table[channel * 256 + image[pixel * kChannels + channel]];
    }
  }
}

template <class Element>
void translate(const Lookup& lookup, const uint8_t* image, size_t pixels, void* target) {
  if (lookup.channels == 3) return translate<Element, 3>(lookup, image, pixels, target);
  if (lookup.channels == 1) return translate<Element, 1>(lookup, image, pixels, target);
  throw std::invalid_argument("an image has 1 or 3 channels");
}

}  // namespace

void apply_lookup(const Lookup& lookup, const uint8_t* image, size_t pixels, void* target) {
  if (lookup.element_size == 1) return translate<uint8_t>(lookup, image, pixels, target);
  if (lookup.element_size == 2) return translate<uint16_t>(lookup, image, pixels, target);
  if (lookup.element_size == 4) return translate<uint32_t>(lookup, image, pixels, target);
  if (lookup.element_size == 8) return translate<uint64_t>(lookup, image, pixels, target);
  throw std::invalid_argument("an image element has 1, 2, 4 or 8 bytes");
}

}  // namespace dnm
