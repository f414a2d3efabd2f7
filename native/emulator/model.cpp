// Loading models, and what their descriptions answer.
#include "model.h"

#include <algorithm>
#include <cstring>

#include "engine.h"

using namespace emu;

namespace {

const Program& program_of(const aclmdlDesc* desc) {
  const auto& program = find(machine().descs, desc)->program;
  if (!program) violation(kInvalidParam, "the description was never filled");
  return *program;
}

const Tensor& at(const std::vector<Tensor>& tensors, size_t index) {
  if (index >= tensors.size()) violation(kInvalidParam, "tensor index out of range");
  return tensors[index];
}

const Tensor& input(const aclmdlDesc* desc, size_t i) { return at(program_of(desc).inputs, i); }
const Tensor& output(const aclmdlDesc* desc, size_t i) { return at(program_of(desc).outputs, i); }

void fill(aclmdlIODims* result, const Dims& dims) {
  *result = {};
  result->dimCount = std::min<size_t>(dims.size(), 128);
  std::copy_n(dims.begin(), result->dimCount, result->dims);
}

// A gear as its setter takes it: all dims for dims gears, else the first input's free ones.
Dims setter_values(const Program& program, const Gear& gear) {
  Dims values;
  for (size_t i : program.order) {
    for (size_t axis = 0; axis < gear.inputs.at(i).size(); ++axis) {
      if (program.shapes == "dims" || program.inputs[i].dims[axis] < 0) {
        values.push_back(gear.inputs[i][axis]);
      }
    }
    if (program.shapes != "dims" && !values.empty()) break;
  }
  return values;
}

std::vector<Dims> gears_of(const Program& program, const char* kind) {
  std::vector<Dims> gears;
  for (const Gear& gear : program.gears) {
    if (program.shapes == kind) gears.push_back(setter_values(program, gear));
  }
  return gears;
}

void set_gear(uint32_t id, aclmdlDataset* handle, size_t index, const char* kind, Dims values) {
  Model& model = find_own_model(id);
  aclmdlDataset& dataset = *find(machine().datasets, handle);
  if (at(model.program->inputs, index).name != acl::kGearInput || index >= dataset.buffers.size()) {
    violation(kInvalidParam, "the index is not the gear input's");
  }
  if (is_pending(dataset.last_queued)) violation(kGeFailure, "gear set on a dataset in flight");
  const std::vector<Dims> gears = gears_of(*model.program, kind);
  const auto found = std::find(gears.begin(), gears.end(), values);
  if (found == gears.end()) throw Failure{kNoSuchGear, "not a compiled gear"};
  dataset.gear = model.gear = found - gears.begin();
}

}  // namespace

Model& emu::find_model(uint32_t id) {
  const auto found = machine().models.find(id);
  if (found == machine().models.end()) violation(kBadModelId, "unknown model id");
  return found->second;
}

Model& emu::find_own_model(uint32_t id) {
  Model& model = find_model(id);
  if (model.context != require_context()) violation(kModelContext, "another context's model");
  return model;
}

aclError aclmdlLoadFromFile(const char* path, uint32_t* id) {
  return enter(__func__, [&] {
    static uint32_t loads = 0;
    Machine& m = machine();
    Model model{};
    model.context = require_context();
    model.program = std::make_shared<Program>(Program::read(path));
    const Program& program = *model.program;
    const std::string made_for = family_of(program.soc), chip = family_of(m.soc);
    if (!made_for.empty() && !chip.empty() && made_for != chip) {
      throw Failure{kGeFailure, "the model is for " + program.soc + ", and the device is " + m.soc};
    }
    model.saturates = m.devices[model.context->device].saturates;
    if (!program.synthetic) unlocked([&] { model.engine_handle = engine_load(path); });
    model.gear = program.gears.empty() ? 0 : program.gears.size() - 1;
    add_faults(program.faults);
    m.copy_ns_per_byte = program.timing.copy_us_per_mb / 1e3;
    m.spin_ns = program.timing.spin_us * 1e3;
    m.device_bytes += program.file_size;
    *id = loads++ + (program.shapes == "range" ? 1u << 31 : 0);
    m.models[*id] = model;
    start_dump(model, path, *id);
  });
}

aclError aclmdlUnload(uint32_t id) {
  return enter(__func__, [&] {
    const Model model = find_own_model(id);
    if (model.executing || is_pending(model.last_queued)) {
      violation(kGeFailure, "model unloaded while it runs");
    }
    if (model.subscriber >= 0) violation(kGeFailure, "model unloaded while it is subscribed");
    machine().models.erase(id);
    machine().device_bytes -= model.program->file_size;
    if (!model.program->synthetic) unlocked([&] { engine_unload(model.engine_handle); });
  });
}

aclmdlDesc* aclmdlCreateDesc() {
  return enter_for<aclmdlDesc*>(__func__, nullptr, [] { return adopt(machine().descs, {}); });
}

aclError aclmdlDestroyDesc(aclmdlDesc* desc) {
  return enter(__func__, [&] { destroy(machine().descs, desc); });
}

aclError aclmdlGetDesc(aclmdlDesc* desc, uint32_t id) {
  return enter(__func__, [&] { *find(machine().descs, desc) = {find_model(id).program, id}; });
}

size_t aclmdlGetNumInputs(aclmdlDesc* desc) {
  return enter_for<size_t>(__func__, 0, [&] { return program_of(desc).inputs.size(); });
}

size_t aclmdlGetNumOutputs(aclmdlDesc* desc) {
  return enter_for<size_t>(__func__, 0, [&] { return program_of(desc).outputs.size(); });
}

size_t aclmdlGetInputSizeByIndex(aclmdlDesc* desc, size_t i) {
  return enter_for<size_t>(__func__, 0, [&] { return input(desc, i).bytes; });
}

size_t aclmdlGetOutputSizeByIndex(aclmdlDesc* desc, size_t i) {
  return enter_for<size_t>(__func__, 0, [&] { return output(desc, i).bytes; });
}

const char* aclmdlGetInputNameByIndex(const aclmdlDesc* desc, size_t i) {
  return enter_for<const char*>(__func__, nullptr, [&] { return input(desc, i).name.c_str(); });
}

const char* aclmdlGetOutputNameByIndex(const aclmdlDesc* desc, size_t i) {
  return enter_for<const char*>(__func__, nullptr, [&] { return output(desc, i).name.c_str(); });
}

int aclmdlGetInputDataType(const aclmdlDesc* desc, size_t i) {
  return enter_for(__func__, -1, [&] { return input(desc, i).type.code; });
}

int aclmdlGetOutputDataType(const aclmdlDesc* desc, size_t i) {
  return enter_for(__func__, -1, [&] { return output(desc, i).type.code; });
}

aclError aclmdlGetInputDims(const aclmdlDesc* desc, size_t i, aclmdlIODims* result) {
  return enter(__func__, [&] {
    Dims dims = input(desc, i).dims;
    // With AIPP, the real answer does not multiply out to the buffer's size either.
    if (input(desc, i).aipp_type == acl::kStaticAipp) dims.back() = 4;
    fill(result, dims);
  });
}

aclError aclmdlGetInputDimsV2(const aclmdlDesc* desc, size_t i, aclmdlIODims* result) {
  return enter(__func__, [&] { fill(result, input(desc, i).dims); });
}

aclError aclmdlGetOutputDims(const aclmdlDesc* desc, size_t i, aclmdlIODims* result) {
  return enter(__func__, [&] { fill(result, output(desc, i).dims); });
}

aclError aclmdlGetCurOutputDims(const aclmdlDesc* desc, size_t i, aclmdlIODims* result) {
  return enter(__func__, [&] {
    const Program& program = program_of(desc);
    if (program.shapes == "range") throw Failure{acl::kApiNotSupported, "shape-range model"};
    fill(result, output(desc, i).dims);
    if (!program.gears.empty())
      fill(result, program.gears[find_model(desc->model).gear].outputs[i]);
  });
}

aclError aclmdlGetDynamicBatch(const aclmdlDesc* desc, aclmdlBatch* result) {
  return enter(__func__, [&] {
    *result = {};
    for (const Dims& gear : gears_of(program_of(desc), "batch")) {
      result->batch[result->batchCount++] = gear[0];
    }
  });
}

aclError aclmdlGetDynamicHW(const aclmdlDesc* desc, size_t, aclmdlHW* result) {
  return enter(__func__, [&] {
    *result = {};
    for (const Dims& gear : gears_of(program_of(desc), "image")) {
      std::copy_n(gear.begin(), 2, result->hw[result->hwCount++]);
    }
  });
}

aclError aclmdlGetInputDynamicGearCount(const aclmdlDesc* desc, size_t, size_t* count) {
  return enter(__func__, [&] { *count = gears_of(program_of(desc), "dims").size(); });
}

aclError aclmdlGetInputDynamicDims(const aclmdlDesc* desc, size_t, aclmdlIODims* all,
                                   size_t count) {
  return enter(__func__, [&] {
    const std::vector<Dims> gears = gears_of(program_of(desc), "dims");
    if (count < gears.size()) violation(kInvalidParam, "no room for every gear");
    for (const Dims& gear : gears) fill(all++, gear);
  });
}

aclError aclmdlSetDynamicBatchSize(uint32_t id, aclmdlDataset* in, size_t index, uint64_t batch) {
  return enter(__func__, [&] { set_gear(id, in, index, "batch", {static_cast<int64_t>(batch)}); });
}

aclError aclmdlSetDynamicHWSize(uint32_t id, aclmdlDataset* in, size_t index, uint64_t height,
                                uint64_t width) {
  return enter(__func__, [&] {
    set_gear(id, in, index, "image", {static_cast<int64_t>(height), static_cast<int64_t>(width)});
  });
}

aclError aclmdlSetInputDynamicDims(uint32_t id, aclmdlDataset* in, size_t index,
                                   const aclmdlIODims* gear) {
  return enter(__func__, [&] {
    set_gear(id, in, index, "dims", Dims(gear->dims, gear->dims + gear->dimCount));
  });
}

aclError aclmdlGetAippType(uint32_t id, size_t i, int* type, size_t* parameter_input) {
  return enter(__func__, [&] {
    const Program& program = *find_model(id).program;
    *type = at(program.inputs, i).aipp_type;
    *parameter_input = *type == acl::kDynamicAipp ? program.data_inputs() - 1 : 0xFFFFFFFF;
  });
}

aclError aclmdlGetFirstAippInfo(uint32_t id, size_t i, aclAippInfo* info) {
  return enter(__func__, [&] {
    const Tensor& tensor = at(find_model(id).program->inputs, i);
    if (tensor.aipp_type != acl::kStaticAipp) throw Failure{acl::kNoAippInfo, "no AIPP here"};
    std::memset(info, 0, sizeof *info);
    std::copy_n(tensor.aipp_settings.begin(),
                std::min(tensor.aipp_settings.size(), acl::kAippSettingsBytes),
                reinterpret_cast<unsigned char*>(info));
    info->inputFormat = tensor.aipp_format;
  });
}
