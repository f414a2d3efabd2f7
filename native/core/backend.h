#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "dnmetis_backend.h"

namespace dnm {

struct BackendError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void check(const char* error) {
  if (error != nullptr) throw BackendError(error);
}

// What open() really gets. A table of our own finds its state here; a plugin sees only `config`.
struct ConfigWithContext {
  dnm_config config;
  void* context;
};

// A checked copy of a backend's table, in which functions newer than the backend read as null.
// Every open session holds a copy, and so keeps `context` alive.
class Backend {
 public:
  Backend(const dnm_backend* table, const std::string& origin,
          std::shared_ptr<void> context = std::make_shared<char>());
  static Backend load(const std::string& library);

  const dnm_backend& api() const { return api_; }
  void* context() const { return context_.get(); }
  void shutdown(char* activity) const;

 private:
  dnm_backend api_{};
  std::shared_ptr<void> context_;
};

}  // namespace dnm
