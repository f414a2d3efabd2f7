#include <utility>

#include "repeats.h"

namespace ascendc {
namespace {

constexpr int64_t kSelectScratchBytes = 8 << 10;

bool holds(Comparison how, double a, double b) {
  switch (how) {
    case Comparison::kLess:
      return a < b;
    case Comparison::kGreater:
      return a > b;
    case Comparison::kEqual:
      return a == b;
    case Comparison::kLessOrEqual:
      return a <= b;
    case Comparison::kGreaterOrEqual:
      return a >= b;
    default:
      return a != b;
  }
}

template <class Word>
bool is_open(const Lanes& a, const Lanes& b, int lane) {
  Word first, second;
  std::memcpy(&first, a.undefined + lane * sizeof first, sizeof first);
  std::memcpy(&second, b.undefined + lane * sizeof second, sizeof second);
  return first | second;
}

void fill_lanes(Lanes& lanes, const void* scalar, int element) {
  for (int at = 0; scalar && at < kRepeatBytes; at += element)
    write_defined(lanes.at(at), scalar, element);
}

// It takes no mask: only whole repeats are compared.
Extent in_whole_repeats(Extent extent, int lanes) {
  if (!extent.is_count) return repeated(lanes, extent.repeats);
  const uint64_t whole = extent.mask.low / lanes * lanes;
  if (whole != extent.mask.low) {
    hint("compares only whole repeats: " + grouped(whole) + " of " + grouped(extent.mask.low));
  }
  return counted(whole);
}

}  // namespace

void compare(Local out, Operand left, Operand right, const void* scalar, Comparison how,
             Extent extent) {
  const Type type = left.tensor.type;
  const int element = left.tensor.element_bytes;
  require_type(type, kFloats | kInt32);
  if (type == Type::kInt32 && how != Comparison::kEqual && launch().settings.architecture < 310) {
    report("misuse", "supports int32_t only with CMPMODE::EQ on this chip");
  }
  require_alignment(out);
  Core& own = core();
  const Mask mask = extent.sets_mask && !extent.is_count ? extent.mask : own.mask;
  const bool was_counting = std::exchange(own.is_counter_mode, false);
  const Repeats repeats(in_whole_repeats(extent, kRepeatBytes / element), element);
  own.mask = mask, own.is_counter_mode = was_counting;
  Lanes a, b;
  fill_lanes(b, scalar, element);
  for (int64_t repeat = 0, bytes = repeats.lanes() / 8; repeat < repeats.count(); ++repeat) {
    repeats.load(left, repeat, a);
    if (!scalar) repeats.load(right, repeat, b);
    uint8_t data[kRepeatBytes / 8] = {}, undefined[kRepeatBytes / 8] = {};
    double x[kRepeatBytes], y[kRepeatBytes];
    numbers_at(type, a.data, repeats.lanes(), x);
    numbers_at(type, b.data, repeats.lanes(), y);
    for (int lane = 0; lane < repeats.lanes(); ++lane) {
      const bool is_undefined =
          element == 4 ? is_open<uint32_t>(a, b, lane) : is_open<uint16_t>(a, b, lane);
      data[lane / 8] |= holds(how, x[lane], y[lane]) << lane % 8;
      undefined[lane / 8] |= is_undefined << lane % 8;
    }
    move_bytes(write_vector(out, repeat * bytes, bytes), {data, undefined}, bytes);
  }
}

void select(Operand out, Local bits, Operand left, Operand right, const void* scalar,
            bool reuses_bits, Extent extent) {
  const int element = out.tensor.element_bytes;
  require_type(out.tensor.type, kFloats);
  require_alignment(bits);
  const int64_t spare = launch().settings.unified_buffer_bytes - core().memory.used();
  if (!reuses_bits && launch().settings.architecture <= 220 && spare < kSelectScratchBytes) {
    report("misuse",
           "needs 8 KiB of the unified buffer to itself, and " + bytes_text(spare) + " are left");
  }
  const Repeats repeats(extent, element);
  Lanes chosen, other;
  fill_lanes(other, scalar, element);
  for (int64_t repeat = 0; repeat < repeats.count(); ++repeat) {
    const int64_t offset = reuses_bits ? 0 : repeat * repeats.lanes() / 8;
    const Bytes own = read_vector(bits, offset, (repeats.lanes_in(repeat) + 7) / 8);
    const Site of_the_bits = std::exchange(core().first_reader, 0);
    repeats.load(left, repeat, chosen);
    if (!scalar) repeats.load(right, repeat, other);
    repeats.for_each_lane(repeat, [&](int lane) {
      const Bytes to = chosen.at(lane * element), from = other.at(lane * element);
      const bool is_undefined =
          (own.undefined[lane / 8] >> lane % 8 & 1) &&
          (std::memcmp(to.data, from.data, element) || any_set(to.undefined, element) ||
           any_set(from.undefined, element));
      if (!(own.data[lane / 8] >> lane % 8 & 1)) move_bytes(to, from, element);
      if (is_undefined) std::memset(to.undefined, 0xFF, element);
      // As of two operands, the one that is undefined sooner counts. In a tie, the bits do.
      const int64_t position = repeat * repeats.lanes() + lane;
      if (is_undefined && (!core().first_reader || position <= core().first_undefined)) {
        core().first_reader = of_the_bits;
        core().first_undefined = position;
      }
    });
    repeats.store(out, repeat, chosen);
  }
}

}  // namespace ascendc
