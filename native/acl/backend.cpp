// The ACL backend's C table: exceptions stop here.
#include <memory>

#include "session.h"

namespace {

template <class Step>
const char* guarded(Step step) noexcept {
  struct Leaving {
    ~Leaving() { acl::restore_callers_context(); }
  } leaving;
  try {
    step();
    return nullptr;
  } catch (const std::exception& failure) {
    thread_local std::string message;
    message = failure.what();
    return message.c_str();
  }
}

template <auto kMethod, class... Arguments>
const char* method(dnm_session* session, Arguments... arguments) {
  return guarded([&] { (session->*kMethod)(arguments...); });
}

const char* open_session(const dnm_config* config, dnm_session** result) {
  return guarded([&] {
    auto session = std::make_unique<dnm_session>(*config);
    acl::Teardown outcome;
    if (!outcome.attempt([&] { session->open(*config); })) {
      outcome.attempt([&] { session->close(); });
    }
    outcome.finish();
    *result = session.release();
  });
}

const char* close_session(dnm_session* session) {
  return guarded([&] { std::unique_ptr<dnm_session>(session)->close(); });
}

const dnm_backend kBackend{
    sizeof(dnm_backend),
    DNM_ABI_MAJOR,
    open_session,
    close_session,
    [](dnm_session* session) { return session->describe(); },
    method<&dnm_session::copy_in>,
    method<&dnm_session::execute>,
    method<&dnm_session::copy_out>,
    method<&dnm_session::reshape>,
    method<&dnm_session::poison>,
    [](dnm_session* session, size_t bytes, void** memory) {
      return guarded([&] { *memory = session->host_alloc(bytes); });
    },
    method<&dnm_session::host_free>,
    method<&dnm_session::submit>,
    method<&dnm_session::wait>,
    [](dnm_session* session, const char* key) { return session->property(key); },
    [](char* activity) { return guarded([&] { acl::stop_runtime(activity); }); },
    method<&dnm_session::poison_slot>,
    method<&dnm_session::run>,
};

}  // namespace

const dnm_backend* dnm_get_backend() { return &kBackend; }
