// Copies run on streams of their own, so the compute stream never waits for the host or the bus.
#include <utility>

#include "session.h"

using namespace acl;

void dnm_session::synchronize(Teardown& teardown) {
  for (aclrtStream stream : streams_) {
    if (stream) teardown.attempt([&] { ACL_CHECK(acl_, aclrtSynchronizeStream, stream); });
  }
  in_flight_ = 0;
}

// The host frees its buffers after a failure, and a free does not wait for queued work.
template <class Step>
void dnm_session::draining_on_failure(Step step) {
  try {
    step();
  } catch (const std::exception&) {
    Teardown later_failures;
    later_failures.attempt([&] { bind_thread(); });
    synchronize(later_failures);
    throw;
  }
}

void dnm_session::finish_stage(Slot& slot, Stage stage) {
  // Recording an event again is documented only for the Ex kind; without it, use each event once.
  const bool reusable = acl_.library.aclrtCreateEventExWithFlag != nullptr;
  aclrtEvent& event = slot.finished[stage];
  if (event && !reusable) {
    const aclrtEvent used = std::exchange(event, nullptr);
    ACL_CHECK(acl_, aclrtDestroyEvent, used);
  }
  if (event == nullptr) {
    aclrtEvent created = nullptr;
    if (reusable) {
      ACL_CHECK(acl_, aclrtCreateEventExWithFlag, &created, kSyncEvent);
    } else {
      ACL_CHECK(acl_, aclrtCreateEvent, &created);
    }
    event = created;
  }
  ACL_CHECK(acl_, aclrtRecordEvent, event, streams_[stage]);
  if (stage != kCopyOut) ACL_CHECK(acl_, aclrtStreamWaitEvent, streams_[stage + 1], event);
}

void dnm_session::poison_slot(size_t slot, uint8_t byte) {
  draining_on_failure([&] {
    bind_thread();
    const Dataset& results = slots_.at(slot).outputs;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const size_t bytes = results.capacity(i);
      ACL_CHECK(acl_, aclrtMemset, results.memory(i), bytes, byte, bytes);
    }
  });
}

void dnm_session::submit(size_t slot_index, const void* const* inputs, void* const* outputs) {
  draining_on_failure([&] {
    require_shapes();
    bind_thread();
    Slot& slot = slots_.at(slot_index);
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const size_t index = io_->inputs[i].index, bytes = inputs_[i].bytes;
      if (bytes == 0) continue;
      ACL_CHECK(acl_, aclrtMemcpyAsync, slot.inputs.memory(index), slot.inputs.capacity(index),
                inputs[i], bytes, to_device_, streams_[kCopyIn]);
    }
    finish_stage(slot, kCopyIn);
    ACL_CHECK(acl_, aclmdlExecuteAsync, *model_id_, slot.inputs.handle(), slot.outputs.handle(),
              streams_[kCompute]);
    finish_stage(slot, kCompute);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const size_t bytes = outputs_[i].bytes;
      if (bytes == 0) continue;
      ACL_CHECK(acl_, aclrtMemcpyAsync, outputs[i], bytes, slot.outputs.memory(i), bytes, to_host_,
                streams_[kCopyOut]);
    }
    finish_stage(slot, kCopyOut);
    ++in_flight_;
  });
}

void dnm_session::wait(size_t slot_index) {
  draining_on_failure([&] {
    bind_thread();
    ACL_CHECK(acl_, aclrtSynchronizeEvent, slots_.at(slot_index).finished[kCopyOut]);
  });
  if (--in_flight_ > 0) return;
  // A stream carries on after a kernel fault, and only its own synchronize is sure to report one.
  Teardown faults;
  synchronize(faults);
  faults.finish();
}
