#include "session.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <utility>

#include "loops.h"

namespace dnm {
namespace {

constexpr size_t kAlignment = 64;

bool well_formed(const dnm_tensor* tensors, size_t count) {
  return (count == 0 || tensors != nullptr) &&
         std::all_of(tensors, tensors + count, [](const dnm_tensor& tensor) {
           return tensor.name && tensor.dtype && tensor.shape.rank <= DNM_MAX_RANK;
         });
}

bool well_formed(const dnm_model* model) {
  return model != nullptr && model->struct_size >= offsetof(dnm_model, slots) + sizeof(size_t) &&
         well_formed(model->inputs, model->input_count) &&
         well_formed(model->outputs, model->output_count);
}

bool has_free_output(const dnm_model& model) {
  return std::any_of(model.outputs, model.outputs + model.output_count, [](const dnm_tensor& out) {
    const dnm_shape& shape = out.shape;
    return std::any_of(shape.dims, shape.dims + shape.rank, [](int64_t dim) { return dim < 0; });
  });
}

}  // namespace

// The backend's session, owned by the Session and by each block of its host memory.
struct Session::Opened {
  explicit Opened(const Backend& from) : backend(from) {}
  Opened(const Opened&) = delete;
  ~Opened() { close(); }
  void close() {
    if (handle != nullptr) remember(backend.api().close(std::exchange(handle, nullptr)));
  }
  void remember(const char* error) {
    if (error != nullptr && first_error.empty()) first_error = error;
  }

  Backend backend;
  dnm_session* handle = nullptr;
  std::string first_error;
  char unwatched[DNM_ACTIVITY_SIZE] = {};
};

Session::Session(const Backend& backend, const SessionConfig& config)
    : api_(backend.api()), opened_(std::make_shared<Opened>(backend)) {
  std::vector<dnm_option> options;
  for (const auto& [key, value] : config.options) options.push_back({key.c_str(), value.c_str()});
  const ConfigWithContext request{
      {sizeof(dnm_config), config.model_path.c_str(), config.device, options.size(), options.data(),
       api_.submit ? config.slots : 0, config.activity ? config.activity : opened_->unwatched},
      backend.context()};
  check(api_.open(&request.config, &handle_));
  if (handle_ == nullptr) throw BackendError("the backend's open gave no session");
  opened_->handle = handle_;
  model_ = api_.describe(handle_);
  if (!well_formed(model_)) {
    throw BackendError("the backend's describe gave no struct_size, or a malformed tensor");
  }
  slots_ = std::min(model_->slots, request.config.slots);
  outputs_vary_ = has_free_output(*model_);
}

void Session::close() {
  if (std::exchange(handle_, nullptr) == nullptr) return;
  host_memory_.clear();
  const std::shared_ptr<Opened> opened = std::move(opened_);
  if (opened.use_count() == 1) opened->close();
  if (!opened->first_error.empty()) throw BackendError(opened->first_error);
}

std::optional<std::string> Session::property(const std::string& key) {
  const char* value = handle_ && api_.property ? api_.property(handle_, key.c_str()) : nullptr;
  return value ? std::optional<std::string>(value) : std::nullopt;
}

bool Session::has_shapes(const std::vector<dnm_shape>& shapes) const {
  const dnm_model& current = model();
  if (shapes.size() != current.input_count) throw BackendError("one shape is needed per input");
  for (size_t i = 0; i < shapes.size(); ++i) {
    const dnm_shape& now = current.inputs[i].shape;
    const dnm_shape& wanted = shapes[i];
    if (!std::equal(now.dims, now.dims + now.rank, wanted.dims, wanted.dims + wanted.rank)) {
      return false;
    }
  }
  return true;
}

void Session::reshape(const std::vector<dnm_shape>& shapes) {
  if (has_shapes(shapes)) return;
  if (!api_.reshape) throw BackendError("this backend cannot change a model's input shapes");
  check(api_.reshape(handle_, shapes.data()));
  if (!has_shapes(shapes)) throw BackendError("the backend's reshape did not set the input shapes");
  outputs_vary_ = has_free_output(*model_);
}

void Session::poison(uint8_t byte) {
  if (api_.poison) check(api_.poison(handle(), byte));
}

void Session::poison_slot(size_t slot, uint8_t byte) {
  if (!poisons_slots() || slot >= slots_) throw BackendError("there is no such slot to poison");
  check(api_.poison_slot(handle(), slot, byte));
}

int64_t Session::run(const void* const* inputs, void* const* outputs) {
  int64_t execute_ns = 0;
  if (api_.run) {
    check(api_.run(handle(), inputs, outputs, &execute_ns));
    return execute_ns;
  }
  copy_in(inputs);
  const int64_t start = now_ns();
  execute();
  execute_ns = now_ns() - start;
  copy_out(outputs);
  return execute_ns;
}

void* Session::allocate(size_t bytes) {
  dnm_session* const session = handle();
  const size_t padded = (bytes / kAlignment + 1) * kAlignment;
  void* memory = nullptr;
  if (api_.host_alloc) {
    check(api_.host_alloc(session, padded, &memory));
  } else {
    memory = std::aligned_alloc(kAlignment, padded);
  }
  if (memory == nullptr) throw BackendError("no host memory for " + std::to_string(bytes) + " B");
  host_memory_[memory].reset(memory, [opened = opened_](void* block) {
    const dnm_backend& api = opened->backend.api();
    if (api.host_alloc) {
      opened->remember(api.host_free(opened->handle, block));
    } else {
      std::free(block);
    }
  });
  return memory;
}

std::shared_ptr<void> Session::share(void* memory) const {
  handle();
  return host_memory_.at(memory);
}

void Session::release(void* memory) noexcept { host_memory_.erase(memory); }

}  // namespace dnm
