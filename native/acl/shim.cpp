#include "shim.h"

#include <dlfcn.h>

#include <algorithm>
#include <sstream>
#include <vector>

namespace acl {

Library load_library(const std::string& paths) {
  // All are opened before aclInit, which starts the model executor only if it is already loaded.
  std::vector<void*> handles;
  std::istringstream list(paths);
  for (std::string path; std::getline(list, path, ':');) {
    handles.push_back(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL));
    if (!handles.back())
      throw std::runtime_error("cannot load AscendCL: " + std::string(dlerror()));
  }
  const auto find = [&](const char* name) -> void* {
    for (void* handle : handles) {
      if (void* symbol = dlsym(handle, name)) return symbol;
    }
    return nullptr;
  };

  Library library;
#define ACL_RESOLVE(result, name, parameters) \
  library.name = reinterpret_cast<decltype(library.name)>(find(#name));
  ACL_REQUIRED_CALLS(ACL_RESOLVE)
  ACL_OPTIONAL_CALLS(ACL_RESOLVE)
#define ACL_NAME(result, name, parameters) #name,
  for (const char* name : {ACL_REQUIRED_CALLS(ACL_NAME)}) {
    if (find(name) != nullptr) continue;
    throw std::runtime_error(paths + " has no " + name +
                             "; this CANN is too old, or its model executor is not installed");
  }
  Dl_info origin{};
  library.path = dladdr(find("aclInit"), &origin) ? origin.dli_fname : paths;
  return library;
}

std::string Caller::recent_error() const {
  const char* text = library.aclGetRecentErrMsg ? library.aclGetRecentErrMsg() : nullptr;
  return text ? text : "";
}

bool Caller::succeeded(const char* name, aclError code,
                       std::initializer_list<aclError> harmless) const {
  if (std::find(harmless.begin(), harmless.end(), code) == harmless.end()) {
    check(name, code);
    return true;
  }
  recent_error();
  return false;
}

void Caller::fail(const char* name, const std::string& how) const {
  const std::string details = recent_error();
  throw std::runtime_error(name + (" " + how) + (details.empty() ? "" : "\nCANN says: " + details));
}

void Caller::missing(const char* name) const {
  throw std::runtime_error("this model needs " + std::string(name) + ", which " + library.path +
                           " lacks; use a newer CANN");
}

}  // namespace acl
