#pragma once

#include <nanobind/nanobind.h>

#include "backend.h"

namespace dnm {

// A table whose sessions are what `open(path, device)` returns: see backends/python_backend.py.
// `explain` words a Python exception.
Backend python_backend(nanobind::callable open, nanobind::callable explain);

}  // namespace dnm
