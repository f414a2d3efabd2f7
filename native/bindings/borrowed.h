#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>

namespace nb = nanobind;

// The bytes of a contiguous array of any dtype, never a copy.
class Borrowed {
 public:
  Borrowed() = default;
  Borrowed(nb::handle array, int flags) { take(array, flags); }
  Borrowed(const Borrowed&) = delete;
  ~Borrowed() { PyBuffer_Release(&view_); }
  void take(nb::handle array, int flags) {
    if (PyObject_GetBuffer(array.ptr(), &view_, flags) != 0) throw nb::python_error();
  }
  // False, with no error left set, for anything but a C-contiguous array.
  bool try_take(nb::handle array) {
    if (PyObject_GetBuffer(array.ptr(), &view_, PyBUF_ND) == 0) return true;
    PyErr_Clear();
    return false;
  }
  bool has_shape(const int64_t* dims, size_t rank) const {
    return std::equal(dims, dims + rank, view_.shape, view_.shape + view_.ndim);
  }
  void* data() const { return view_.buf; }
  size_t size() const { return static_cast<size_t>(view_.len); }

 private:
  Py_buffer view_{};
};
