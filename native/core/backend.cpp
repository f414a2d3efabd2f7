#include "backend.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>

namespace dnm {

Backend::Backend(const dnm_backend* table, const std::string& origin, std::shared_ptr<void> context)
    : context_(std::move(context)) {
  if (table == nullptr) throw BackendError(origin + ": dnm_get_backend returned NULL");
  if (table->abi_major != DNM_ABI_MAJOR) {
    throw BackendError(origin + ": built for backend ABI " + std::to_string(table->abi_major) +
                       ", but this dnmetis has ABI " + std::to_string(DNM_ABI_MAJOR) +
                       "; rebuild it against this dnmetis_backend.h");
  }
  std::memcpy(&api_, table, std::min(table->struct_size, sizeof api_));

  const auto require = [&](bool present, const char* name) {
    if (!present) throw BackendError(origin + ": its dnm_backend table has no " + name);
  };
  require(api_.open, "open");
  require(api_.close, "close");
  require(api_.describe, "describe");
  require(api_.copy_in, "copy_in");
  require(api_.execute, "execute");
  require(api_.copy_out, "copy_out");
  require(api_.host_free || !api_.host_alloc, "host_free to go with host_alloc");
  require(api_.wait || !api_.submit, "wait to go with submit");
}

Backend Backend::load(const std::string& library) {
  // Never closed: vendor runtimes leave threads and exit handlers behind.
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw BackendError("cannot load the backend: " + std::string(dlerror()));
  const auto entry = reinterpret_cast<decltype(&dnm_get_backend)>(dlsym(handle, "dnm_get_backend"));
  if (entry == nullptr) {
    throw BackendError(library + ": exports no dnm_get_backend; include dnmetis_backend.h in " +
                       "the file that defines it");
  }
  return Backend(entry(), library);
}

void Backend::shutdown(char* activity) const {
  if (context_.use_count() > 1) {
    throw BackendError("cannot shut the backend down while a model or its buffers are in use");
  }
  char unwatched[DNM_ACTIVITY_SIZE] = {};
  if (api_.shutdown) check(api_.shutdown(activity ? activity : unwatched));
}

}  // namespace dnm
