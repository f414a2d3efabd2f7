#include "engine.h"

#include <dlfcn.h>

#include "machine.h"

namespace emu {
namespace {

constexpr size_t kMessageSize = 2048;

// Filled by engine.py with ctypes callbacks, which take the GIL themselves.
struct Engine {
  aclError (*load)(const char* om_path, int64_t* handle, char* message);
  aclError (*run)(int64_t handle, EngineTensor* tensors, char* message);
  void (*unload)(int64_t handle);
  aclError (*ask)(const char* request, int64_t* answer, char* message);
};

template <class Function>
Function* python(const char* name) {
  void* symbol = dlsym(RTLD_DEFAULT, name);
  if (!symbol) throw Failure{kGeFailure, "only a Python process can run an emulated ONNX model"};
  return reinterpret_cast<Function*>(symbol);
}

const Engine& engine() {
  static const Engine attached = [] {
    Engine table{};
    const std::string code =
        "__import__('importlib').import_module('dnmetis_orch.emulator.engine').attach(" +
        std::to_string(reinterpret_cast<uintptr_t>(&table)) + ")";
    const int state = python<int()>("PyGILState_Ensure")();
    python<int(const char*, void*)>("PyRun_SimpleStringFlags")(code.c_str(), nullptr);
    python<void(int)>("PyGILState_Release")(state);
    if (!table.load) throw Failure{kGeFailure, "cannot import dnmetis_orch.emulator.engine"};
    return table;
  }();
  return attached;
}

}  // namespace

int64_t engine_load(const char* om_path) {
  char message[kMessageSize] = {};
  int64_t handle = 0;
  if (const aclError code = engine().load(om_path, &handle, message)) throw Failure{code, message};
  return handle;
}

void engine_run(int64_t handle, std::vector<EngineTensor>& tensors) {
  char message[kMessageSize] = {};
  if (const aclError code = engine().run(handle, tensors.data(), message)) {
    throw Failure{code, message};
  }
}

int64_t engine_ask(const std::string& request) {
  char message[kMessageSize] = {};
  int64_t answer = 0;
  if (const aclError code = engine().ask(request.c_str(), &answer, message))
    throw Failure{code, message};
  return answer;
}

void engine_unload(int64_t handle) { engine().unload(handle); }

}  // namespace emu
