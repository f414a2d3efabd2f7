#pragma once

#include <nanobind/nanobind.h>

#include "borrowed.h"
#include "loops.h"
#include "shapes.h"

namespace dnm {

// Inference on the caller's own arrays. Checking them here costs a fraction of doing it in Python.
class Inference {
 public:
  Inference(std::shared_ptr<Session> session, nb::list input_types, nb::list output_types)
      : session_(std::move(session)), input_types_(input_types), output_types_(output_types) {}

  // None, with nothing run, unless each array has exactly its input's current shape and type.
  nb::object run(const nb::tuple& arrays) {
    const dnm_model& model = session_->model();
    if (arrays.size() != model.input_count) return nb::none();
    const auto views = std::make_unique<Borrowed[]>(model.input_count + model.output_count);
    pointers_.resize(model.input_count + model.output_count);
    for (size_t i = 0; i < model.input_count; ++i) {
      const dnm_tensor& input = model.inputs[i];
      if (!arrays[i].type().is(ndarray_) || !views[i].try_take(arrays[i]) ||
          !views[i].has_shape(input.shape.dims, input.shape.rank) ||
          views[i].size() != input.bytes ||
          !nb::getattr(arrays[i], dtype_).equal(input_types_[i])) {
        return nb::none();
      }
      pointers_[i] = views[i].data();
    }
    nb::list outputs;
    if (!session_->outputs_vary()) {
      allocate(outputs, &views[model.input_count]);
      {
        nb::gil_scoped_release unlocked;
        execute_ns = session_->run(pointers_.data(), pointers_.data() + model.input_count);
      }
      return outputs;
    }
    {
      nb::gil_scoped_release unlocked;
      session_->copy_in(pointers_.data());
      const int64_t start = now_ns();
      session_->execute();
      execute_ns = now_ns() - start;
    }
    allocate(outputs, &views[model.input_count]);
    {
      nb::gil_scoped_release unlocked;
      session_->copy_out(pointers_.data() + model.input_count);
    }
    return outputs;
  }

  int64_t execute_ns = 0;

 private:
  void allocate(nb::list& outputs, Borrowed* views) {
    const dnm_model& model = session_->model();
    for (size_t i = 0; i < model.output_count; ++i) {
      const nb::object array = empty_(to_tuple(model.outputs[i].shape), output_types_[i]);
      views[i].take(array, PyBUF_WRITABLE);
      if (views[i].size() != model.outputs[i].bytes) {
        throw BackendError("the backend's size for an output does not match its shape");
      }
      pointers_[model.input_count + i] = views[i].data();
      outputs.append(array);
    }
  }

  std::shared_ptr<Session> session_;
  nb::list input_types_, output_types_;
  std::vector<void*> pointers_;
  nb::object ndarray_ = nb::module_::import_("numpy").attr("ndarray");
  nb::object empty_ = nb::module_::import_("numpy").attr("empty");
  nb::object dtype_ = nb::steal(PyUnicode_InternFromString("dtype"));
};

}  // namespace dnm
