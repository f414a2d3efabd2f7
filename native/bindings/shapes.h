#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>
#include <vector>

#include "backend.h"

namespace nb = nanobind;

namespace dnm {

using Dims = std::vector<int64_t>;
using DimsTuple = nb::typed<nb::tuple, int, nb::ellipsis>;

inline DimsTuple to_tuple(const dnm_shape& shape) {
  auto dims = nb::steal<nb::tuple>(PyTuple_New(shape.rank));
  for (size_t i = 0; i < shape.rank; ++i) {
    PyTuple_SetItem(dims.ptr(), i, nb::int_(shape.dims[i]).release().ptr());
  }
  return dims;
}

inline dnm_shape to_shape(const Dims& dims) {
  if (dims.size() > DNM_MAX_RANK) throw BackendError("a shape has too many dims");
  dnm_shape shape{dims.size(), {}};
  std::copy(dims.begin(), dims.end(), shape.dims);
  return shape;
}

}  // namespace dnm
