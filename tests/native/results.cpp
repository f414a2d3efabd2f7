// Prints what the comparison and the image kernels give on seeded inputs, a line for each case and
// every bit of it, so that one processor's lines can be held against another's.
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <random>
#include <stdexcept>
#include <vector>

#include "lookup_vector.h"
#include "widen.h"

using namespace dnm;

namespace {

using Bytes = std::vector<uint8_t>;

constexpr const char* kTypes[] = {"float16", "bfloat16", "float32", "float64", "int8",   "int16",
                                  "int32",   "int64",    "uint8",   "uint16",  "uint32", "uint64"};

std::mt19937_64 draw(19);  // the standard fixes its numbers, but not those of a distribution

template <class Number>
uint64_t digest(const std::vector<Number>& values) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(values.data());
  uint64_t hash = 0xCBF29CE484222325;
  for (size_t i = 0; i < values.size() * sizeof(Number); ++i)
    hash = (hash ^ bytes[i]) * 0x100000001B3;
  return hash;
}

Bytes noise(size_t size) {
  Bytes bytes(size);
  for (uint8_t& byte : bytes) byte = draw();
  return bytes;
}

// kPlain is finite, so whole blocks take the vector path. kTiny is subnormal, and kAny is any bits.
enum Spread { kPlain, kTiny, kSpecial, kAny };

uint64_t bits_of_one(Element type, Spread spread) {
  if (spread == kAny) return draw();
  if (type > Element::kF64) return draw() % 100000;
  constexpr int kFractionBits[] = {10, 7, 23, 52};
  const int fraction = kFractionBits[static_cast<int>(type)], sign = 8 * size_of(type) - 1;
  const uint64_t highest = (uint64_t{1} << (sign - fraction)) - 1;
  uint64_t exponent = spread == kTiny ? 0 : highest / 2 - 4 + draw() % 8;
  uint64_t rest = draw() & (uint64_t{1} << sign | ((uint64_t{1} << fraction) - 1));
  if (spread == kSpecial && draw() % 700 == 0) {
    exponent = draw() % 3 ? highest : 0;
    if (draw() % 2) rest &= uint64_t{1} << sign;  // an infinity or a zero
  }
  return rest | exponent << fraction;
}

Bytes tensor(Element type, Spread spread, size_t count) {
  Bytes bytes(count * size_of(type));
  for (size_t i = 0; i < count; ++i) {
    const uint64_t bits = bits_of_one(type, spread);
    std::memcpy(&bytes[i * size_of(type)], &bits, size_of(type));
  }
  return bytes;
}

// The same with errors in the last bits, as a kernel's output has.
Bytes nudged(Bytes bytes, Element type) {
  for (size_t i = 0; i < bytes.size(); i += size_of(type)) bytes[i] ^= draw() % 4;
  return bytes;
}

void print_widened() {
  std::vector<uint16_t> halves(1 << 16);
  for (size_t i = 0; i < halves.size(); ++i) halves[i] = i;
  for (const char* name : {"float16", "bfloat16"}) {
    const Values values{halves.data(), element_named(name)};
    std::vector<double> together(halves.size()), alone(halves.size());
    widen(values, 0, halves.size(), together.data());
    for (size_t i = 0; i < halves.size(); ++i) widen(values, i, 1, &alone[i]);
    if (digest(together) != digest(alone)) throw std::logic_error("vector and scalar differ");
    std::printf("widen every %s: %" PRIx64 "\n", name, digest(together));
  }
  for (const char* name : kTypes) {
    for (size_t count : {1, 3, 4, 5, 7, 8, 9, 1027}) {
      const Bytes bytes = tensor(element_named(name), kAny, 1 + count);
      std::vector<double> wide(count + 4, -1);  // a write past the end would show
      widen({bytes.data(), element_named(name)}, 1, count, wide.data());
      std::printf("widen %s[%zu]: %" PRIx64 "\n", name, count, digest(wide));
    }
  }
}

void print(const Comparison& found) {
  for (size_t count : {found.finite, found.expected_finite, found.mismatched, found.gross,
                       found.mismatched_if_zeros, found.unexpected, found.first_unexpected,
                       found.error.position, found.beyond_rtol.position}) {
    std::printf(" %zu", count);
  }
  for (double value :
       {found.error.value, found.beyond_rtol.value, found.peak, found.dot, found.actual_squares,
        found.expected_squares, found.relative_sum, found.relative_max}) {
    // The sign of the NaN that inf - inf makes is the processor's choice, and nothing reads it.
    std::printf(" %a", std::isnan(value) ? NAN : value);
  }
}

void print_compared(Values actual, Values expected, size_t count) {
  const Limits close{0.001, 0.003, 0.5, 0.1}, overflowing{0, 0.001, kUnlimited, 0, 15, true};
  Limits relative = close;
  relative.relative = true;
  for (const Limits& limits : {close, overflowing, relative})
    print(compare(actual, expected, count, limits, nullptr));
  Bytes wrong(count);
  print(compare(actual, expected, count, close, wrong.data()));
  std::printf(" %" PRIx64, digest(wrong));
  for (size_t classes : {1, 3, 8, 13, 1000}) {
    const TopClasses top =
        compare_top_classes(actual, expected, count / classes, classes, classes % 2);
    std::printf(" %zu/%zu/%zu", top.agreeing, top.agreeing_if_zeros, top.rows);
  }
  std::puts("");
}

void print_comparisons() {
  for (const char* name : kTypes) {
    const Element type = element_named(name);
    for (Spread spread : {kPlain, kTiny, kSpecial, kAny}) {
      for (size_t count : {1, 511, 512, 513, 8 * 512 + 5}) {
        const Bytes ours = tensor(type, spread, count), near = nudged(ours, type),
                    golden = tensor(Element::kF64, spread, count);
        std::printf("compare %s[%zu], spread %d, with its like:", name, count, spread);
        print_compared({ours.data(), type}, {near.data(), type}, count);
        std::printf("compare %s[%zu], spread %d, with float64:", name, count, spread);
        print_compared({ours.data(), type}, {golden.data(), Element::kF64}, count);
      }
    }
  }
}

// Each error by itself, since a sum would hide a last bit. long double has 64 bits of precision on
// x86 and 113 on aarch64.
void print_integer_errors() {
  for (const char* name : {"int64", "uint64"}) {
    for (Spread spread : {kPlain, kAny}) {
      std::vector<double> errors;
      for (int i = 0; i < 20000; ++i) {
        const uint64_t ours = bits_of_one(element_named(name), spread);
        const double golden = std::ldexp(double(draw() >> 11), -int(i % 70) + 16);
        const Values actual{&ours, element_named(name)}, expected{&golden, Element::kF64};
        errors.push_back(compare(actual, expected, 1, {}, nullptr).error.value);
      }
      std::printf("compare single %s, spread %d: %" PRIx64 "\n", name, spread, digest(errors));
    }
  }
}

constexpr size_t kPixels[] = {1, 3, 4, 7, 8, 9, 15, 16, 17, 4099};

void print_lookups() {
  for (size_t size : {1, 2, 4, 8}) {
    for (size_t channels : {1, 3}) {
      const Bytes table = noise(channels * 256 * size);
      for (size_t pixels : kPixels) {
        const Bytes image = noise(pixels * channels);
        for (bool planar : {false, true}) {
          Bytes out(image.size() * size);
          apply_lookup({table.data(), size, channels, planar}, image.data(), pixels, out.data());
          std::printf("lookup %zu x %zu x %zu bytes, planar %d: %" PRIx64 "\n", pixels, channels,
                      size, planar, digest(out));
        }
      }
    }
  }
}

void print_computed_planes() {
  constexpr Terms kTerms[][3] = {
      {{255, 0.485f, 0.229f}, {255, 0.456f, 0.224f}, {255, 0.406f, 0.225f}},
      {{1, 123.675f, 58.395f}, {1, 116.28f, 57.12f}, {1, 103.53f, 57.375f}},
      {{1, 128, -1}, {1, 0, 3}, {127.5f, 1, 1}},               // one scaled, and a negative zero
      {{3e38f, 0, 7}, {3e38f, 1e-39f, 1e3f}, {1, 0, 1e-37f}},  // subnormals and overflow
  };
  for (const auto& terms : kTerms) {
    std::vector<float> table;
    for (const auto [scale, mean, std] : terms) {
      for (int level = 0; level < 256; ++level) table.push_back((level / scale - mean) / std);
    }
    for (size_t pixels : kPixels) {
      const Bytes image = noise(3 * pixels);
      std::vector<float> fetched(3 * pixels), computed(3 * pixels);
      apply_lookup({table.data(), 4, 3, true}, image.data(), pixels, fetched.data());
      apply_lookup({table.data(), 4, 3, true, terms}, image.data(), pixels, computed.data());
      if (digest(computed) != digest(fetched)) throw std::logic_error("table and terms differ");
      std::printf("planes %zu, terms %td: %" PRIx64 "\n", pixels, &terms - kTerms,
                  digest(computed));
    }
  }
}

bool computes_planes() {
  const Terms terms[] = {{1, 0, 1}, {1, 0, 1}, {1, 0, 1}};
  const uint8_t image[3 * 8] = {};
  float planes[3 * 8];
  return compute_planes(terms, image, 8, planes) > 0;
}

}  // namespace

int main() {
  std::puts(computes_planes() ? "vector planes" : "table planes");  // the one line that may differ
  print_widened();
  print_comparisons();
  print_integer_errors();
  print_lookups();
  print_computed_planes();
}
