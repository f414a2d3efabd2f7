#include "widen.h"

#include <cstring>
#include <stdexcept>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace dnm {
namespace {

constexpr struct {
  const char* name;
  size_t size;
} kElements[] = {{"float16", 2}, {"bfloat16", 2}, {"float32", 4}, {"float64", 8},
                 {"int8", 1},    {"int16", 2},    {"int32", 4},   {"int64", 8},
                 {"uint8", 1},   {"uint16", 2},   {"uint32", 4},  {"uint64", 8}};

float from_bits(uint32_t bits) {
  float value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

float from_half(uint16_t half) {
  // Scaling moves the exponent to float's bias, and makes subnormals right too.
  const uint32_t sign = (half & 0x8000u) << 16, rest = (half & 0x7FFFu) << 13;
  return rest >= 0x0F800000u ? from_bits(sign | rest | 0x7F800000u)
                             : from_bits(sign | rest) * 0x1p112f;
}

#if defined(__x86_64__)
__attribute__((target("avx2,f16c"))) size_t widen_halves(const uint16_t* halves, size_t count,
                                                         double* target) {
  size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    const __m128i four = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(halves + i));
    _mm256_storeu_pd(target + i, _mm256_cvtps_pd(_mm_cvtph_ps(four)));
  }
  return i;
}
#elif defined(__aarch64__)
size_t widen_halves(const uint16_t* halves, size_t count, double* target) {
  size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    const float32x4_t four = vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(halves + i)));
    vst1q_f64(target + i, vcvt_f64_f32(vget_low_f32(four)));
    vst1q_f64(target + i + 2, vcvt_high_f64_f32(four));
  }
  return i;
}
#else
size_t widen_halves(const uint16_t*, size_t, double*) { return 0; }
#endif

template <class Number>
void cast(Values values, size_t start, size_t count, double* __restrict target) {
  const Number* __restrict source = static_cast<const Number*>(values.data) + start;
  for (size_t i = 0; i < count; ++i) target[i] = static_cast<double>(source[i]);
}

}  // namespace

bool has_avx2() {
#if defined(__x86_64__)
  static const bool found = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("f16c");
  return found;
#else
  return false;
#endif
}

Element element_named(const std::string& dtype) {
  for (size_t i = 0; i < std::size(kElements); ++i) {
    if (dtype == kElements[i].name) return static_cast<Element>(i);
  }
  throw std::invalid_argument("cannot compare values of " + dtype);
}

size_t size_of(Element type) { return kElements[static_cast<size_t>(type)].size; }

void widen(Values values, size_t start, size_t count, double* target) {
  switch (values.type) {
    case Element::kF16: {
      const uint16_t* halves = static_cast<const uint16_t*>(values.data) + start;
#if defined(__x86_64__)
      size_t i = has_avx2() ? widen_halves(halves, count, target) : 0;
#else
      size_t i = widen_halves(halves, count, target);
#endif
      for (; i < count; ++i) target[i] = from_half(halves[i]);
      return;
    }
    case Element::kBf16: {
      const uint16_t* halves = static_cast<const uint16_t*>(values.data) + start;
      for (size_t i = 0; i < count; ++i) target[i] = from_bits(uint32_t{halves[i]} << 16);
      return;
    }
    case Element::kF32:
      return cast<float>(values, start, count, target);
    case Element::kF64:
      return cast<double>(values, start, count, target);
    case Element::kI8:
      return cast<int8_t>(values, start, count, target);
    case Element::kI16:
      return cast<int16_t>(values, start, count, target);
    case Element::kI32:
      return cast<int32_t>(values, start, count, target);
    case Element::kI64:
      return cast<int64_t>(values, start, count, target);
    case Element::kU8:
      return cast<uint8_t>(values, start, count, target);
    case Element::kU16:
      return cast<uint16_t>(values, start, count, target);
    case Element::kU32:
      return cast<uint32_t>(values, start, count, target);
    case Element::kU64:
      return cast<uint64_t>(values, start, count, target);
  }
}

long double exactly(Values values, size_t position) {
  if (values.type == Element::kI64) return static_cast<const int64_t*>(values.data)[position];
  if (values.type == Element::kU64) return static_cast<const uint64_t*>(values.data)[position];
  double value = 0;
  widen(values, position, 1, &value);
  return value;
}

}  // namespace dnm
