// Initialisation, devices and contexts.
#include <pthread.h>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <sstream>
#include <utility>

#include "machine.h"

using namespace emu;

namespace {

bool forked = false;

// The host's own numbers of the cards that a container was given, or else of them all.
std::vector<int> mounted_cards() {
  std::vector<int> cards;
  if (const char* mounted = std::getenv("ASCEND_VISIBLE_DEVICES")) {
    std::istringstream list(mounted);
    for (int card = 0; list >> card; list.get()) cards.push_back(card);
    std::sort(cards.begin(), cards.end());
  }
  const char* fitted = std::getenv("DNMETIS_EMULATOR_DEVICES");
  if (cards.empty() || fitted) {
    cards.resize(std::max(fitted ? std::atoi(fitted) : 8, 0));
    std::iota(cards.begin(), cards.end(), 0);
  }
  return cards;
}

std::vector<int> visible_cards() {
  const std::vector<int> mounted = mounted_cards();
  const char* visible = std::getenv("ASCEND_RT_VISIBLE_DEVICES");
  if (visible == nullptr) return mounted;
  std::istringstream list(visible);
  std::vector<int> cards;
  const int count = static_cast<int>(mounted.size());
  for (int previous = -1, id = 0; list >> std::noskipws >> id && id < count; previous = id) {
    if (id <= previous) throw Failure{kRtInvalid, "EE2002 ASCEND_RT_VISIBLE_DEVICES must ascend"};
    cards.push_back(mounted[id]);
    if (list.get() != ',') break;
  }
  return cards;
}

void require_initialized() {
  if (forked) violation(kRtInvalid, "called in a forked child");
  if (!machine().initialized) violation(kNotInitialized, "called outside aclInit and aclFinalize");
}

Device& find_device(int32_t id) {
  require_initialized();
  if (id < 0 || static_cast<size_t>(id) >= visible_cards().size()) {
    throw Failure{kInvalidDevice, "no device " + std::to_string(id)};
  }
  Device& device = machine().devices[id];
  device.default_context.device = id;
  return device;
}

bool is_alive(const Context* context) {
  for (const auto& [id, device] : machine().devices) {
    if (context == &device.default_context) return device.references > 0;
  }
  return machine().contexts.count(context) > 0;
}

}  // namespace

Context* emu::require_context() {
  require_initialized();
  if (!is_alive(current_context)) violation(kNoContext, "this thread has no current context");
  return current_context;
}

aclError aclInit(const char* json_path) {
  return enter(__func__, [&] {
    if (machine().initialized) throw Failure{acl::kRepeatInitialize, "already initialised"};
    if (machine().finalized) violation(acl::kRepeatInitialize, "aclInit after aclFinalize");
    if (json_path && *json_path && !std::ifstream(json_path)) {
      throw Failure{kInvalidFile, "cannot read " + std::string(json_path)};
    }
    std::string settings;
    if (json_path) std::getline(std::ifstream(json_path), settings, '\0');
    machine().dumps_by_acl_json = settings.find("\"dump_list\"") != std::string::npos;
    if (machine().dumps_by_acl_json) machine().dump_config = json_path;
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
    machine().initialized = true;
  });
}

aclError aclFinalize() {
  return enter(__func__, [&] {
    if (machine().finalized) throw Failure{acl::kRepeatFinalize, "already finalised"};
    require_initialized();
    machine().initialized = false;
    machine().finalized = true;
  });
}

const char* aclGetRecentErrMsg() {
  thread_local std::string handed_out;
  handed_out = std::exchange(recent_error, "");
  return handed_out.empty() ? nullptr : handed_out.c_str();
}

const char* aclrtGetSocName() {
  return enter_for<const char*>(__func__, nullptr, [] { return machine().soc.c_str(); });
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  return enter(__func__, [&] {
    *count = static_cast<uint32_t>(visible_cards().size());
    if (*count == 0) throw Failure{kNoDevice, "no device is visible"};
  });
}

aclError aclrtGetRunMode(int* mode) {
  return enter(__func__,
               [&] { *mode = machine().runs_on_device ? acl::kRunsOnDevice : acl::kRunsOnHost; });
}

aclError aclrtSetDevice(int32_t id) {
  return enter(__func__, [&] {
    Device& device = find_device(id);
    ++device.references;
    current_context = &device.default_context;
  });
}

aclError aclrtResetDevice(int32_t id) {
  return enter(__func__, [&] {
    Device& device = find_device(id);
    if (device.references == 0) violation(kRtInvalid, "aclrtResetDevice without aclrtSetDevice");
    for (const auto& [handle, context] : machine().contexts) {
      if (device.references == 1 && context->device == id) {
        violation(kRtInvalid, "device reset before its contexts were destroyed");
      }
    }
    --device.references;
  });
}

aclError aclrtCreateContext(aclrtContext* context, int32_t id) {
  return enter(__func__, [&] {
    find_device(id);
    *context = current_context = adopt(machine().contexts, Context{id});
  });
}

aclError aclrtDestroyContext(aclrtContext context) {
  return enter(__func__, [&] {
    for (const auto& [id, model] : machine().models) {
      if (model.context == context) violation(kRtInvalid, "context destroyed before its model");
    }
    for (const auto& [handle, stream] : machine().streams) {
      if (stream->context == context) violation(kRtInvalid, "context destroyed before its stream");
    }
    destroy(machine().contexts, context);
    if (current_context == context) current_context = nullptr;
  });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return enter(__func__, [&] {
    if (!is_alive(static_cast<Context*>(context))) violation(kNoContext, "unknown context");
    current_context = static_cast<Context*>(context);
  });
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return enter(__func__, [&] {
    if (!is_alive(current_context)) throw Failure{kNoContext, "this thread has no current context"};
    *context = current_context;
  });
}

aclError aclrtGetPhyDevIdByUserDevId(int32_t id, int32_t* card) {
  return enter(__func__, [&] {
    find_device(id);
    *card = visible_cards()[id];
  });
}

aclError aclrtSetDeviceSatMode(int mode) {
  return enter(__func__, [&] {
    Device& device = machine().devices[require_context()->device];
    if (family_of(machine().soc) != "910B" && machine().soc.rfind("Ascend950", 0) != 0) {
      throw Failure{acl::kFeatureNotSupported, "this chip has no choice of overflow mode"};
    }
    device.saturates = mode == acl::kSaturation;
  });
}
