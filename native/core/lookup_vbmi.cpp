#include "lookup_vbmi.h"

#if defined(__x86_64__)
#include <immintrin.h>

namespace dnm {
namespace {

constexpr size_t kStep = 64;  // pixels

__attribute__((target("avx512f,avx512bw,avx512vbmi"))) void translate_plane(
    const uint32_t* levels, const uint8_t* image, size_t channel, size_t pixels, uint32_t* plane) {
  // A shuffle looks up bytes, so each byte of an element has a table of its own.
  __m512i tables[4][4];
  for (size_t byte = 0; byte < 4; ++byte) {
    auto* table = reinterpret_cast<uint8_t*>(tables[byte]);
    for (size_t level = 0; level < 256; ++level) table[level] = levels[level] >> 8 * byte;
  }
  // Unpacking works within 16-byte lanes; picking the pixels in this order makes up for that.
  uint8_t offsets[kStep];
  for (size_t i = 0; i < kStep; ++i) {
    offsets[i] = 3 * (i / 4 % 4 * 16 + i / 16 * 4 + i % 4) + channel;
  }
  const __m512i pick = _mm512_loadu_si512(offsets);
  const __mmask64 past_128 = _mm512_movepi8_mask(pick);

  for (size_t pixel = 0; pixel < pixels; pixel += kStep) {
    const uint8_t* in = image + 3 * pixel;
    __m512i level =
        _mm512_permutex2var_epi8(_mm512_loadu_si512(in), pick, _mm512_loadu_si512(in + 64));
    level = _mm512_mask_permutexvar_epi8(level, past_128, pick, _mm512_loadu_si512(in + 128));
    const __mmask64 bright = _mm512_movepi8_mask(level);
    __m512i bytes[4];
    for (size_t byte = 0; byte < 4; ++byte) {
      const __m512i* table = tables[byte];
      bytes[byte] =
          _mm512_mask_blend_epi8(bright, _mm512_permutex2var_epi8(table[0], level, table[1]),
                                 _mm512_permutex2var_epi8(table[2], level, table[3]));
    }
    const __m512i low[] = {_mm512_unpacklo_epi8(bytes[0], bytes[1]),
                           _mm512_unpackhi_epi8(bytes[0], bytes[1])};
    const __m512i high[] = {_mm512_unpacklo_epi8(bytes[2], bytes[3]),
                            _mm512_unpackhi_epi8(bytes[2], bytes[3])};
    for (size_t half = 0; half < 2; ++half) {
      uint32_t* out = plane + pixel + 32 * half;
      _mm512_storeu_si512(out, _mm512_unpacklo_epi16(low[half], high[half]));
      _mm512_storeu_si512(out + 16, _mm512_unpackhi_epi16(low[half], high[half]));
    }
  }
}

}  // namespace

size_t translate_planes_vbmi(const uint32_t* table, const uint8_t* image, size_t pixels,
                             uint32_t* planes) {
  const size_t done = __builtin_cpu_supports("avx512vbmi") ? pixels / kStep * kStep : 0;
  for (size_t channel = 0; done > 0 && channel < 3; ++channel) {
    translate_plane(table + 256 * channel, image, channel, done, planes + pixels * channel);
  }
  return done;
}

}  // namespace dnm

#else

size_t dnm::translate_planes_vbmi(const uint32_t*, const uint8_t*, size_t, uint32_t*) { return 0; }

#endif
