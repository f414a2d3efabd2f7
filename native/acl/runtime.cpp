#include "runtime.h"

#include <mutex>
#include <optional>
#include <set>
#include <utility>

namespace acl {
namespace {

struct Runtime {
  std::mutex mutex;
  std::optional<Library> library;
  std::string libraries, acl_json;
  bool started = false, stopped = false, ours_to_finalize = false;
  std::set<int32_t> devices;  // kept set between models: the first set takes seconds
} runtime;

thread_local aclrtContext callers_context = nullptr;
// Until this call of the backend returns, no other code can change it.
thread_local aclrtContext known_current = nullptr;

void forget_error(const Library& library) {
  if (library.aclGetRecentErrMsg) library.aclGetRecentErrMsg();
}

}  // namespace

bool note_callers_context(const Caller& acl, aclrtContext ours) {
  if (ours != nullptr && ours == known_current) return true;
  aclrtContext current = nullptr;
  if (ACL_VALUE(acl, aclrtGetCurrentContext, &current) != 0) {  // the thread has none
    forget_error(acl.library);
    return false;
  }
  if (current != ours && callers_context == nullptr) callers_context = current;
  known_current = current;
  return current == ours;
}

void note_our_context(aclrtContext ours) { known_current = ours; }

void restore_callers_context() noexcept {
  known_current = nullptr;
  const aclrtContext context = std::exchange(callers_context, nullptr);
  if (context && runtime.library->aclrtSetCurrentContext(context) != 0) {
    forget_error(*runtime.library);  // it was destroyed meanwhile, so there is nothing to give back
  }
}

const Library& start_runtime(const Options& options, int32_t device, char* activity) {
  const std::lock_guard lock(runtime.mutex);
  if (runtime.stopped) throw std::runtime_error("AscendCL was finalized; it starts once a process");
  if (!runtime.library) {
    runtime.library = load_library(options.libraries);
    runtime.libraries = options.libraries;
  }
  const Caller acl(*runtime.library, activity);
  if (!runtime.started) {
    const char* json = options.acl_json.empty() ? nullptr : options.acl_json.c_str();
    runtime.ours_to_finalize =
        acl.succeeded("aclInit", ACL_VALUE(acl, aclInit, json), {kRepeatInitialize});
    runtime.acl_json = runtime.ours_to_finalize ? options.acl_json : "";
    runtime.started = true;
  }
  if (options.libraries != runtime.libraries ||
      (!options.acl_json.empty() && options.acl_json != runtime.acl_json)) {
    throw std::runtime_error(
        "AscendCL is already running with another toolkit or acl.json; use a new process");
  }
  if (options.shares_threads) note_callers_context(acl, nullptr);
  if (runtime.devices.count(device) == 0) {
    ACL_CHECK(acl, aclrtSetDevice, device);
    runtime.devices.insert(device);
  }
  return *runtime.library;
}

void stop_runtime(char* activity) {
  const std::lock_guard lock(runtime.mutex);
  if (!runtime.started || runtime.stopped) return;
  runtime.stopped = true;
  const Caller acl(*runtime.library, activity);
  Teardown teardown;
  for (int32_t device : runtime.devices) {
    teardown.attempt([&] { ACL_CHECK(acl, aclrtResetDevice, device); });
  }
  if (runtime.ours_to_finalize) {
    teardown.attempt(
        [&] { acl.succeeded("aclFinalize", ACL_VALUE(acl, aclFinalize), {kRepeatFinalize}); });
  }
  teardown.finish();
}

}  // namespace acl
