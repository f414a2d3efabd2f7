#pragma once

#include <memory>
#include <vector>

#include "session.h"

namespace dnm {

// The host buffers for one batch of inputs and its outputs, allocated once.
class Request {
 public:
  Request(std::shared_ptr<Session> session, std::vector<dnm_shape> shapes);
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request();

  Session& session() const { return *session_; }
  bool selected() const { return session_->has_shapes(shapes_); }
  void select() { session_->reshape(shapes_); }
  void copy_in() { session_->copy_in(inputs_.data()); }
  void copy_out() {
    fit_outputs();
    session_->copy_out(outputs_.data());
  }
  void submit(size_t slot) { session_->submit(slot, inputs_.data(), outputs_.data()); }
  void run();
  void poison_host(uint8_t byte);
  void poison(uint8_t byte);

  void* input(size_t i) const { return inputs_.at(i); }
  size_t input_bytes(size_t i) const { return input_bytes_.at(i); }
  void* output(size_t i) const { return outputs_.at(i); }
  const std::vector<dnm_tensor>& produced() const { return produced_; }

 private:
  void fit_outputs();
  void release();

  std::shared_ptr<Session> session_;
  std::vector<dnm_shape> shapes_;
  std::vector<void*> inputs_, outputs_;
  std::vector<size_t> input_bytes_, output_capacity_;
  std::vector<dnm_tensor> produced_;
};

}  // namespace dnm
