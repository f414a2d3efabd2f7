#include "lookup_vector.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace dnm {
namespace {

[[maybe_unused]] constexpr size_t kStep = 8;  // pixels

#if defined(__x86_64__)
template <bool kScaled>
__attribute__((target("avx2"))) size_t compute(const Terms* terms, const uint8_t* image,
                                               size_t pixels, float* planes) {
  // A shuffle stays within 16 bytes, so the halves hold bytes 0 to 15 and 8 to 23 of a step. An
  // index with its top bit set gives zero, which widens each level to 32 bits.
  typedef uint32_t Indices __attribute__((vector_size(32)));
  const Indices first = Indices{0, 3, 6, 9, 4, 7, 10, 13} | 0x80808000u;
  const Terms held[] = {terms[0], terms[1], terms[2]};  // so that no store can alias them
  size_t pixel = 0;
  for (; pixel + kStep <= pixels; pixel += kStep) {
    const uint8_t* in = image + 3 * pixel;
    const __m256i bytes =
        _mm256_setr_m128i(_mm_loadu_si128(reinterpret_cast<const __m128i*>(in)),
                          _mm_loadu_si128(reinterpret_cast<const __m128i*>(in + 8)));
    for (uint32_t channel = 0; channel < 3; ++channel) {
      __m256 level = _mm256_cvtepi32_ps(_mm256_shuffle_epi8(bytes, __m256i(first + channel)));
      if (kScaled) level /= held[channel].scale;
      _mm256_storeu_ps(planes + channel * pixels + pixel,
                       (level - held[channel].mean) / held[channel].std);
    }
  }
  return pixel;
}
#elif defined(__aarch64__)
template <bool kScaled>
size_t compute(const Terms* terms, const uint8_t* image, size_t pixels, float* planes) {
  const Terms held[] = {terms[0], terms[1], terms[2]};  // so that no store can alias them
  size_t pixel = 0;
  for (; pixel + kStep <= pixels; pixel += kStep) {
    const uint8x8x3_t channels = vld3_u8(image + 3 * pixel);
#pragma GCC unroll 3  // or the channels go through the stack
    for (size_t channel = 0; channel < 3; ++channel) {
      const auto store = [&](uint32x4_t four, size_t at) {
        float32x4_t level = vcvtq_f32_u32(four);
        // Multiplying by a reciprocal would round otherwise than the table.
        if (kScaled) level /= held[channel].scale;
        vst1q_f32(planes + channel * pixels + at, (level - held[channel].mean) / held[channel].std);
      };
      const uint16x8_t levels = vmovl_u8(channels.val[channel]);
      store(vmovl_u16(vget_low_u16(levels)), pixel);
      store(vmovl_high_u16(levels), pixel + 4);
    }
  }
  return pixel;
}
#else
template <bool kScaled>
size_t compute(const Terms*, const uint8_t*, size_t, float*) {
  return 0;
}
#endif

}  // namespace

size_t compute_planes(const Terms* terms, const uint8_t* image, size_t pixels, float* planes) {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2")) return 0;
#endif
  const bool scaled = terms[0].scale != 1 || terms[1].scale != 1 || terms[2].scale != 1;
  return (scaled ? compute<true> : compute<false>)(terms, image, pixels, planes);
}

}  // namespace dnm
