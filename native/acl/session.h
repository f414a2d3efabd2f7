#pragma once

#include <array>
#include <map>
#include <optional>

#include "dataset.h"

// One loaded .om, in a context of its own.
struct dnm_session {
 public:
  explicit dnm_session(const dnm_config& config);
  void open(const dnm_config& config);  // close() must follow, even if this throws
  void close();

  const dnm_model* describe() const { return &model_; }
  const char* property(const std::string& key) const;
  void reshape(const dnm_shape* shapes);
  void poison(uint8_t byte);
  void poison_slot(size_t slot, uint8_t byte);
  void* host_alloc(size_t bytes);
  void host_free(void* memory);

  void copy_in(const void* const* inputs);
  void execute();
  void copy_out(void* const* outputs);
  void run(const void* const* inputs, void* const* outputs, int64_t* execute_ns);

  void submit(size_t slot, const void* const* inputs, void* const* outputs);
  void wait(size_t slot);

 private:
  // A request passes through one stream for each stage; an event marks the end of each.
  enum Stage { kCopyIn, kCompute, kCopyOut, kStages };
  struct Slot {
    acl::Dataset inputs, outputs;
    std::array<aclrtEvent, kStages> finished{};
  };

  void bind_thread();
  void set_saturation(bool saturates);
  std::optional<size_t> free_device_memory();
  void publish_tensors();
  void create_slot(Slot& slot);
  void set_gear(const acl::Dims& gear, Slot& slot);
  void take_the_gear_that_aipp_makes();
  void read_output_shapes();
  void require_shapes() const;
  void finish_stage(Slot& slot, Stage stage);
  void synchronize(acl::Teardown& teardown);
  template <class Step>
  void draining_on_failure(Step step);

  const acl::Options options_;
  const acl::Caller acl_;
  const uint64_t serial_;
  aclrtContext context_ = nullptr;
  std::optional<uint32_t> model_id_;
  aclmdlDesc* desc_ = nullptr;
  std::optional<acl::ModelIo> io_;
  std::vector<Slot> slots_;
  std::array<aclrtStream, kStages> streams_{};
  size_t in_flight_ = 0;
  int to_device_ = acl::kHostToDevice, to_host_ = acl::kDeviceToHost;
  bool shaped_ = false;
  std::vector<dnm_tensor> inputs_, outputs_;
  dnm_model model_{};
  std::map<std::string, std::string> properties_;
};
