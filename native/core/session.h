#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend.h"

namespace dnm {

struct SessionConfig {
  std::string model_path;
  int32_t device = 0;
  std::map<std::string, std::string> options;
  size_t slots = 0;
  char* activity = nullptr;
};

// One loaded model. After close() every call on it is refused. The backend's session ends then, or
// with the last owner of memory from share(), since that memory is the backend's to free.
class Session {
 public:
  Session(const Backend& backend, const SessionConfig& config);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  void close();

  const dnm_model& model() const {
    handle();
    return *model_;
  }
  size_t slots() const { return slots_; }
  // Whether an output's size is known only after execute(), given the current input shapes.
  bool outputs_vary() const { return outputs_vary_; }
  std::optional<std::string> property(const std::string& key);
  bool has_shapes(const std::vector<dnm_shape>& shapes) const;
  void reshape(const std::vector<dnm_shape>& shapes);
  void poison(uint8_t byte);
  bool poisons_slots() const { return api_.submit && api_.poison_slot; }
  void poison_slot(size_t slot, uint8_t byte);

  void copy_in(const void* const* inputs) { check(api_.copy_in(handle(), inputs)); }
  void execute() { check(api_.execute(handle())); }
  void copy_out(void* const* outputs) { check(api_.copy_out(handle(), outputs)); }
  // All three, where the outputs' sizes are known. Returns the execute's nanoseconds.
  int64_t run(const void* const* inputs, void* const* outputs);
  void submit(size_t slot, const void* const* inputs, void* const* outputs) {
    check(api_.submit(handle(), slot, inputs, outputs));
  }
  void wait(size_t slot) { check(api_.wait(handle(), slot)); }

  void* allocate(size_t bytes);
  std::shared_ptr<void> share(void* memory) const;
  void release(void* memory) noexcept;  // a failure is kept for close() to throw

 private:
  struct Opened;

  dnm_session* handle() const {
    if (handle_ == nullptr) throw BackendError("the model is closed");
    return handle_;
  }

  dnm_backend api_;
  std::shared_ptr<Opened> opened_;
  dnm_session* handle_ = nullptr;
  const dnm_model* model_ = nullptr;
  size_t slots_ = 0;
  bool outputs_vary_ = false;
  std::unordered_map<void*, std::shared_ptr<void>> host_memory_;
};

}  // namespace dnm
