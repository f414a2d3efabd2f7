#pragma once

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

// A checked copy of a backend's table, in which functions newer than the backend read as null.
class Backend {
 public:
  Backend(const dnm_backend* table, const std::string& origin);
  static Backend load(const std::string& library);

  const dnm_backend& api() const { return api_; }
  void shutdown(char* activity) const;

 private:
  dnm_backend api_{};
};

}  // namespace dnm
