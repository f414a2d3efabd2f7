// AscendCL, resolved at run time, and the one way to call it.
#pragma once

#include <cstring>
#include <stdexcept>
#include <string>

#include "acl_api.h"
#include "dnmetis_backend.h"

namespace acl {

struct Library {
#define ACL_POINTER(result, name, parameters) decltype(&::name) name = nullptr;
  ACL_REQUIRED_CALLS(ACL_POINTER)
  ACL_OPTIONAL_CALLS(ACL_POINTER)
#undef ACL_POINTER
  std::string path;  // the file that aclInit really came from
};

// `paths` is colon-separated: libascendcl.so, or libacl_rt.so and libacl_mdl.so.
Library load_library(const std::string& paths);

// Makes calls, leaving the name of the one under way where the parent process can read it.
class Caller {
 public:
  Caller(const Library& loaded, char* activity) : library(loaded), activity_(activity) {}

  template <size_t kLength, class Function, class... Arguments>
  auto call(const char (&name)[kLength], Function function, Arguments... arguments) const {
    static_assert(kLength <= DNM_ACTIVITY_SIZE);
    if (function == nullptr) missing(name);
    std::memcpy(activity_, name, kLength);
    const Finished finished{activity_};
    return function(arguments...);
  }

  void check(const char* name, aclError code) const {
    if (code != 0) fail(name, "failed with code " + std::to_string(code));
  }

  template <class Object>
  Object* non_null(const char* name, Object* object) const {
    if (object == nullptr) fail(name, "returned NULL");
    return object;
  }

  // For a call that may be refused harmlessly: false, with no stale error text left behind.
  bool succeeded(const char* name, aclError code, std::initializer_list<aclError> harmless) const;
  [[noreturn]] void fail(const char* name, const std::string& how) const;

  const Library& library;

 private:
  struct Finished {
    char* activity;
    ~Finished() { activity[0] = '\0'; }
  };
  [[noreturn]] void missing(const char* name) const;
  std::string recent_error() const;

  char* activity_;
};

}  // namespace acl

#define ACL_VALUE(caller, name, ...) (caller).call(#name, (caller).library.name, ##__VA_ARGS__)
#define ACL_CHECK(caller, name, ...) (caller).check(#name, ACL_VALUE(caller, name, ##__VA_ARGS__))
#define ACL_OBJECT(caller, name, ...) \
  (caller).non_null(#name, ACL_VALUE(caller, name, ##__VA_ARGS__))
