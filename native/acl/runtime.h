// What AscendCL allows once in a process: loading, aclInit, the devices and aclFinalize.
#pragma once

#include "options.h"
#include "shim.h"

namespace acl {

const Library& start_runtime(const Options& options, int32_t device, char* activity);
void stop_runtime(char* activity);

// Other code on this thread, such as torch_npu, does not bind its context again. So it is noted
// before ours takes its place, and restored as each call into the backend returns.
// Returns whether `ours` is current already.
bool note_callers_context(const Caller& acl, aclrtContext ours);
void note_our_context(aclrtContext ours);  // once it has been made current
void restore_callers_context() noexcept;

// Runs every step of a teardown, whichever fail, and then throws the first failure.
class Teardown {
 public:
  template <class Step>
  bool attempt(Step step) {
    try {
      step();
      return true;
    } catch (const std::exception& failure) {
      if (first_failure_.empty()) first_failure_ = failure.what();
      return false;
    }
  }
  void finish() const {
    if (!first_failure_.empty()) throw std::runtime_error(first_failure_);
  }

 private:
  std::string first_failure_;
};

}  // namespace acl
