// Running a model, at once or on a stream.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "engine.h"
#include "model.h"

using namespace emu;

namespace {

struct Operands {
  void clear() {
    tensors.clear();
    memory.clear();
  }
  void add(const aclDataBuffer* handle, const Dims& dims, size_t needed) {
    const aclDataBuffer& buffer = *find(machine().buffers, handle);
    // The real check lets a buffer be 64 bytes short, and is skipped once a gear is set.
    if (buffer.size < needed) violation(kGeInvalid, "a buffer is smaller than its tensor");
    memory.push_back(device_span(buffer.address, buffer.size));
    EngineTensor& tensor = tensors.emplace_back();
    tensor.data = memory.back().data;
    tensor.bytes = needed ? needed : buffer.size;
    tensor.rank = std::min(dims.size(), std::size(tensor.dims));
    std::copy_n(dims.begin(), tensor.rank, tensor.dims);
  }
  std::vector<EngineTensor> tensors;  // the data inputs, then the outputs
  std::vector<Span> memory;
};

void gather(const Model& model, const aclmdlDataset& in, const aclmdlDataset& out, Operands& into) {
  const Program& program = *model.program;
  if (in.buffers.size() != program.inputs.size() || out.buffers.size() != program.outputs.size()) {
    violation(kGeInvalid, "a dataset needs exactly one buffer for each tensor");
  }
  if (!program.gears.empty() && !in.gear) violation(kGeFailure, "no gear was set on this dataset");
  const Gear* gear = program.gears.empty() ? nullptr : &program.gears.at(*in.gear);
  const bool ranged = program.shapes == "range";
  for (size_t i = 0; i < program.data_inputs(); ++i) {
    const Tensor& input = program.inputs[i];
    if (ranged && in.shapes.count(i) == 0) violation(kInvalidParam, "an input has no tensor desc");
    const Dims& dims = gear ? gear->inputs[i] : ranged ? in.shapes.at(i).dims : input.dims;
    const bool is_raw = input.aipp_type == acl::kDynamicAipp;
    if (is_raw && !in.has_aipp) violation(kGeFailure, "no AIPP was set on this dataset");
    const bool is_sized_by_dims = (gear || ranged) && !is_raw;
    into.add(in.buffers[i], dims, is_sized_by_dims ? byte_size(dims, input.type) : input.bytes);
  }
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    const Dims& dims = gear ? gear->outputs[i] : program.outputs[i].dims;
    into.add(out.buffers[i], dims, byte_size(dims, program.outputs[i].type));
  }
}

Model& claim(uint32_t id, decltype(Model::mode) mode) {
  Model& model = find_own_model(id);
  if (model.executing) violation(kGeFailure, "one model id executed on two threads at once");
  if (model.mode != Model::kUnused && model.mode != mode && model.program->shapes != "range") {
    violation(kGeFailure, "mix execute: a model is locked to sync or async by its first execute");
  }
  model.mode = mode;
  return model;
}

int64_t draw_duration_ns(Model& model) {
  const Timing& timing = model.program->timing;
  const bool first = !std::exchange(model.executed, true);
  if (first && timing.first_us > 0) return static_cast<int64_t>(timing.first_us * 1e3);
  if (timing.latency_us == 0) return 0;
  auto& random = machine().random;
  double us = timing.latency_us * std::exp(timing.noise * std::normal_distribution<>()(random));
  if (std::bernoulli_distribution(timing.stall_rate)(random)) us *= timing.stall_factor;
  // A triangle wave of the machine's clock, so that every process drifts together.
  const double phase = std::fmod(now_ns() / 1e9 / timing.drift_seconds, 2.0);
  return static_cast<int64_t>(us * 1e3 * (1 + timing.drift * std::abs(phase - 1)));
}

// A synthetic output repeats the start of input 0, so that a misrouted buffer still shows.
void echo(const Program& program, std::vector<EngineTensor>& tensors) {
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    EngineTensor& output = tensors[program.data_inputs() + i];
    Dims::value_type elements = 1;
    for (size_t axis = 0; axis < output.rank; ++axis) {
      if (output.dims[axis] < 0)
        output.dims[axis] = axis < tensors[0].rank ? tensors[0].dims[axis] : 1;
      elements *= output.dims[axis];
    }
    const size_t bytes = elements * program.outputs[i].type.size;
    if (bytes > output.bytes) throw Failure{kGeFailure, "output needs " + std::to_string(bytes)};
    const size_t copied = std::min(bytes, tensors[0].bytes);
    std::memcpy(output.data, tensors[0].data, copied);
    std::memset(output.data + copied, 0, bytes - copied);
  }
}

// Only at the outputs: an infinity becomes the largest float16 of its sign.
void saturate(const Program& program, Operands& operands) {
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    if (std::strcmp(program.outputs[i].type.name, "float16") != 0) continue;
    const EngineTensor& output = operands.tensors[program.data_inputs() + i];
    auto* values = reinterpret_cast<uint16_t*>(output.data);
    for (size_t at = 0; at < output.bytes / 2; ++at) values[at] -= (values[at] & 0x7FFF) == 0x7C00;
  }
}

void compute(const Program& program, int64_t engine_handle, bool saturates, Operands& operands) {
  if (program.synthetic) return echo(program, operands.tensors);
  unlocked([&] { engine_run(engine_handle, operands.tensors); });
  if (saturates) saturate(program, operands);
}

void publish_shapes(const Program& program, const Operands& operands, aclmdlDataset& out) {
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    if (program.outputs[i].bytes != 0) continue;
    const EngineTensor& output = operands.tensors[program.data_inputs() + i];
    out.shapes[i].dims.assign(output.dims, output.dims + output.rank);
  }
}

}  // namespace

aclError aclmdlExecute(uint32_t id, const aclmdlDataset* in, aclmdlDataset* out) {
  return enter(__func__, [&] {
    thread_local Operands operands;  // reused, so that a steady loop does not allocate
    Model& model = claim(id, Model::kSync);
    struct Running {
      Model& model;
      ~Running() {
        model.executing = false;
        operands.clear();
      }
    } running{model};
    model.executing = true;
    gather(model, *find(machine().datasets, in), *find(machine().datasets, out), operands);
    const int64_t duration = draw_duration_ns(model);
    int64_t& free_at = machine().devices[model.context->device].compute_free_at_ns;
    const int64_t end = duration ? free_at = std::max(now_ns(), free_at) + duration : 0;
    compute(*model.program, model.engine_handle, model.saturates, operands);
    publish_shapes(*model.program, operands, *out);
    publish_times(model, duration);
    if (duration > 0) wait_until(end);
  });
}

aclError aclmdlExecuteAsync(uint32_t id, const aclmdlDataset* in, aclmdlDataset* out,
                            aclrtStream handle) {
  return enter(__func__, [&] {
    Machine& m = machine();
    Model& model = claim(id, Model::kAsync);
    const auto stream = find_stream(handle);
    if (is_pending(model.last_queued) && model.last_queued.stream != stream) {
      violation(kGeFailure, "one model id queued on two streams at once");
    }
    const auto inputs = find(m.datasets, in), outputs = find(m.datasets, out);
    Operands operands;
    gather(model, *inputs, *outputs, operands);
    const int64_t duration = draw_duration_ns(model);
    const int64_t start =
        enqueue(*stream, m.devices[model.context->device].compute_free_at_ns, duration,
                [operands, outputs, program = model.program, engine = model.engine_handle,
                 saturates = model.saturates]() mutable {
                  // The pseudo-call lets a test inject a fault that only a synchronize reports.
                  static const CallSite kernel("kernel");
                  std::optional<Failure> fault;
                  if (admit(kernel, fault)) compute(*program, engine, saturates, operands);
                  if (fault) throw *fault;
                  publish_shapes(*program, operands, *outputs);
                });
    inputs->last_queued = outputs->last_queued = model.last_queued = {stream, stream->queued, 0};
    publish_times(model, duration);
    if (m.async_first_ns == 0) m.async_first_ns = start;
    m.async_last_ns = start + duration;
    m.async_busy_ns += duration;
  });
}
