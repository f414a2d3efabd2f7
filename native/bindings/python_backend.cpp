#include "python_backend.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "borrowed.h"
#include "shapes.h"

using namespace dnm;

namespace {

struct Callbacks {
  nb::callable open, explain;
};

}  // namespace

struct dnm_session {
  const Callbacks& callbacks;
  nb::object adapter;
  std::vector<std::tuple<std::string, std::string, Dims, size_t>> described = {};
  std::vector<dnm_tensor> tensors = {};  // the inputs, then the outputs
  dnm_model model = {};
  std::string library = {};

  // The first call fixes the names and the arrays' addresses; later ones update shapes and sizes.
  void describe() {
    const auto now = nb::cast<decltype(described)>(adapter.attr("tensors")());
    if (described.empty()) described = now;
    tensors.resize(described.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      tensors[i] = {std::get<0>(described[i]).c_str(), std::get<1>(described[i]).c_str(),
                    to_shape(std::get<2>(now.at(i))), std::get<3>(now[i])};
    }
  }

  // Calls `copy(position, memory, bytes)` for each of the arrays that stand for these tensors.
  template <class Copy>
  void each_array(const char* method, const dnm_tensor* specs, size_t count, int flags, Copy copy) {
    const nb::object arrays = adapter.attr(method)();
    for (size_t i = 0; i < count; ++i) {
      const Borrowed view(arrays[i], flags);
      if (view.size() != specs[i].bytes) throw BackendError("an array does not fit its tensor");
      copy(i, view.data(), view.size());
    }
  }
};

namespace {

template <class Step>
const char* guarded(const Callbacks& callbacks, Step step) {
  thread_local std::string message;
  const nb::gil_scoped_acquire locked;
  try {
    step();
    return nullptr;
  } catch (nb::python_error& error) {
    message = nb::bytes(callbacks.explain(error.value())).c_str();
  } catch (const std::exception& error) {
    message = error.what();
  }
  return message.c_str();
}

const char* open_session(const dnm_config* config, dnm_session** result) {
  const auto& callbacks =
      *static_cast<Callbacks*>(reinterpret_cast<const ConfigWithContext*>(config)->context);
  return guarded(callbacks, [&] {
    std::unique_ptr<dnm_session> session(
        new dnm_session{callbacks, callbacks.open(nb::bytes(config->model_path), config->device)});
    session->describe();
    const auto inputs = nb::cast<size_t>(session->adapter.attr("input_count"));
    dnm_tensor* const tensors = session->tensors.data();
    const size_t outputs = session->tensors.size() - inputs;
    session->model = {sizeof(dnm_model), inputs, tensors, outputs, tensors + inputs, 0};
    session->library = nb::cast<std::string>(session->adapter.attr("library"));
    *result = session.release();
  });
}

const char* close_session(dnm_session* session) {
  return guarded(session->callbacks,
                 [&] { std::unique_ptr<dnm_session>(session)->adapter.attr("close")(); });
}

const char* copy_in(dnm_session* session, const void* const* sources) {
  return guarded(session->callbacks, [&] {
    session->each_array(
        "arguments", session->model.inputs, session->model.input_count, PyBUF_WRITABLE,
        [&](size_t i, void* array, size_t bytes) { std::memcpy(array, sources[i], bytes); });
  });
}

const char* execute(dnm_session* session) {
  return guarded(session->callbacks, [&] {
    if (nb::cast<bool>(session->adapter.attr("execute")())) session->describe();
  });
}

const char* copy_out(dnm_session* session, void* const* targets) {
  return guarded(session->callbacks, [&] {
    session->each_array(
        "results", session->model.outputs, session->model.output_count, PyBUF_SIMPLE,
        [&](size_t i, void* array, size_t bytes) { std::memcpy(targets[i], array, bytes); });
  });
}

const char* reshape(dnm_session* session, const dnm_shape* inputs) {
  return guarded(session->callbacks, [&] {
    nb::list shapes;
    for (size_t i = 0; i < session->model.input_count; ++i) shapes.append(to_tuple(inputs[i]));
    session->adapter.attr("reshape")(shapes);
    session->describe();
  });
}

}  // namespace

Backend dnm::python_backend(nb::callable open, nb::callable explain) {
  dnm_backend table{};
  table.struct_size = sizeof table;
  table.abi_major = DNM_ABI_MAJOR;
  table.open = open_session;
  table.close = close_session;
  table.describe = [](dnm_session* session) -> const dnm_model* { return &session->model; };
  table.copy_in = copy_in;
  table.execute = execute;
  table.copy_out = copy_out;
  table.reshape = reshape;
  table.property = [](dnm_session* session, const char* key) {
    const bool known = std::strcmp(key, "library") == 0 && !session->library.empty();
    return known ? session->library.c_str() : nullptr;
  };
  const auto drop = [](Callbacks* callbacks) {
    const nb::gil_scoped_acquire locked;
    delete callbacks;
  };
  return Backend(&table, "Python", std::shared_ptr<Callbacks>(new Callbacks{open, explain}, drop));
}
