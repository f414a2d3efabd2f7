// Comparing arrays, and timing launches.
#include "operators.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "borrowed.h"
#include "compare.h"
#include "launches.h"

using namespace dnm;
using namespace nb::literals;

namespace {

struct Sides {
  Sides(nb::handle ours, const std::string& our_type, nb::handle theirs,
        const std::string& their_type)
      : left(ours, PyBUF_SIMPLE),
        right(theirs, PyBUF_SIMPLE),
        actual{left.data(), element_named(our_type)},
        expected{right.data(), element_named(their_type)},
        count(left.size() / size_of(actual.type)) {
    if (right.size() != count * size_of(expected.type))
      throw nb::value_error("the arrays differ in length");
  }
  const Borrowed left, right;
  const Values actual, expected;
  const size_t count;
};

}  // namespace

void bind_comparison(nb::module_& module) {
  nb::class_<Limits>(module, "Limits")
      .def(nb::init<double, double, double, double, double, bool, bool>(), "atol"_a, "rtol"_a,
           "cap"_a = kUnlimited, "relative_cap"_a = 0.0, "largest"_a = kUnlimited,
           "lenient"_a = false, "relative"_a = false);
  nb::class_<Extreme>(module, "Extreme")
      .def_ro("value", &Extreme::value)
      .def_ro("position", &Extreme::position);
#define FIELD(name) .def_ro(#name, &Comparison::name)
  // clang-format off
  nb::class_<Comparison>(module, "Comparison")
      FIELD(finite) FIELD(expected_finite) FIELD(mismatched) FIELD(gross) FIELD(mismatched_if_zeros)
      FIELD(unexpected) FIELD(first_unexpected) FIELD(error) FIELD(beyond_rtol) FIELD(peak) FIELD(dot)
      FIELD(actual_squares) FIELD(expected_squares) FIELD(relative_sum) FIELD(relative_max);
  // clang-format on
#undef FIELD
  module.def(
      "compare",
      [](nb::handle ours, const std::string& our_type, nb::handle theirs,
         const std::string& their_type, const Limits& limits, nb::handle wrong) {
        const Sides sides(ours, our_type, theirs, their_type);
        Borrowed marks;
        if (!wrong.is_none()) marks.take(wrong, PyBUF_WRITABLE);
        if (!wrong.is_none() && marks.size() != sides.count)
          throw nb::value_error("wrong has another length");
        nb::gil_scoped_release unlocked;
        return compare(sides.actual, sides.expected, sides.count, limits,
                       static_cast<uint8_t*>(marks.data()));
      },
      "actual"_a, "actual_type"_a, "expected"_a, "expected_type"_a, "limits"_a,
      "wrong"_a = nb::none());
  module.def(
      "compare_top_classes",
      [](nb::handle ours, const std::string& our_type, nb::handle theirs,
         const std::string& their_type, size_t classes, bool lenient) {
        const Sides sides(ours, our_type, theirs, their_type);
        if (classes == 0) throw nb::value_error("a row needs a class");
        nb::gil_scoped_release unlocked;
        const TopClasses found = compare_top_classes(sides.actual, sides.expected,
                                                     sides.count / classes, classes, lenient);
        return std::tuple(found.rows, found.agreeing, found.agreeing_if_zeros);
      },
      "actual"_a, "actual_type"_a, "expected"_a, "expected_type"_a, "classes"_a, "lenient"_a);
}

void bind_launches(nb::module_& module) {
  module.def(
      "queue_launches",
      [](uintptr_t record_event, uintptr_t stream, std::pair<uintptr_t, uintptr_t> events,
         uintptr_t launch, std::vector<uintptr_t> arguments, size_t count) {
        const Queued queued = queue_launches(
            {record_event, stream, events.first, events.second, launch, std::move(arguments)},
            count);
        return std::pair(queued.status, queued.host_ns);
      },
      "record_event"_a, "stream"_a, "events"_a, "launch"_a, "arguments"_a, "count"_a,
      nb::call_guard<nb::gil_scoped_release>());
}
