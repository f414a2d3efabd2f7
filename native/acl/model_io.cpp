#include "model_io.h"

#include <algorithm>
#include <memory>
#include <numeric>

namespace acl {
namespace {

std::string to_text(const Dims& dims) {
  std::string text;
  for (int64_t dim : dims) text += (text.empty() ? "" : ",") + std::to_string(dim);
  return text;
}

Dims to_dims(const dnm_shape& shape) { return Dims(shape.dims, shape.dims + shape.rank); }

DataType data_type(const Caller& acl, const char* call, int code, const std::string& tensor) {
  if (code < 0) acl.fail(call, "gave no type for '" + tensor + "'");
  for (const DataType& type : kDataTypes) {
    if (type.code == code) return type;
  }
  throw std::runtime_error("'" + tensor + "' has ACL data type " + std::to_string(code) +
                           ", which numpy cannot hold; cast it inside the model");
}

int aipp_type(const Caller& acl, uint32_t model, size_t index) {
  int type = kNoAipp;
  size_t parameter_input = 0;
  const aclError code = ACL_VALUE(acl, aclmdlGetAippType, model, index, &type, &parameter_input);
  return acl.succeeded("aclmdlGetAippType", code, {kNoAippInfo, kApiNotSupported}) ? type : kNoAipp;
}

void read_static_aipp(const Caller& acl, uint32_t model, aclmdlDesc* desc, Port& port) {
  constexpr int kRgb888 = 3, kYuv400 = 4;
  const auto info = std::make_unique<aclAippInfo>();
  ACL_CHECK(acl, aclmdlGetFirstAippInfo, model, port.index, info.get());
  port.image_format = info->inputFormat == kRgb888   ? "rgb"
                      : info->inputFormat == kYuv400 ? "gray"
                                                     : "other";
  const auto* bytes = reinterpret_cast<const unsigned char*>(info.get());
  for (size_t i = 0; i < kAippSettingsBytes; ++i) {
    port.aipp_settings += {"0123456789abcdef"[bytes[i] / 16], "0123456789abcdef"[bytes[i] % 16]};
  }
  aclmdlIODims dims{};
  ACL_CHECK(acl, aclmdlGetInputDimsV2, desc, port.index, &dims);
  port.declared = to_shape(dims);
}

Port read_input(const Caller& acl, uint32_t model, aclmdlDesc* desc, size_t index,
                const std::string& name) {
  const int aipp = aipp_type(acl, model, index);
  if (aipp >= kDynamicAipp) {
    throw std::runtime_error("input '" + name + "' uses dynamic AIPP, which dnmetis does not " +
                             "support; convert the model with aipp_mode: static, or without AIPP");
  }
  aclmdlIODims dims{};
  ACL_CHECK(acl, aclmdlGetInputDims, desc, index, &dims);
  Port port{name,
            index,
            data_type(acl, "aclmdlGetInputDataType",
                      ACL_VALUE(acl, aclmdlGetInputDataType, desc, index), name),
            to_shape(dims),
            ACL_VALUE(acl, aclmdlGetInputSizeByIndex, desc, index),
            "",
            ""};
  if (aipp == kStaticAipp) read_static_aipp(acl, model, desc, port);
  return port;
}

Port read_output(const Caller& acl, aclmdlDesc* desc, size_t index) {
  const std::string name = ACL_OBJECT(acl, aclmdlGetOutputNameByIndex, desc, index);
  aclmdlIODims dims{};
  ACL_CHECK(acl, aclmdlGetOutputDims, desc, index, &dims);
  return {name,
          index,
          data_type(acl, "aclmdlGetOutputDataType",
                    ACL_VALUE(acl, aclmdlGetOutputDataType, desc, index), name),
          to_shape(dims),
          ACL_VALUE(acl, aclmdlGetOutputSizeByIndex, desc, index),
          "",
          ""};
}

ShapeKind read_gears(const Caller& acl, aclmdlDesc* desc, std::vector<Dims>& gears) {
  aclmdlBatch batches{};
  ACL_CHECK(acl, aclmdlGetDynamicBatch, desc, &batches);
  for (size_t i = 0; i < batches.batchCount; ++i) {
    gears.emplace_back(&batches.batch[i], &batches.batch[i] + 1);
  }
  if (!gears.empty()) return ShapeKind::kBatchGears;

  aclmdlHW sizes{};
  ACL_CHECK(acl, aclmdlGetDynamicHW, desc, kAllInputs, &sizes);
  for (size_t i = 0; i < sizes.hwCount; ++i) gears.emplace_back(sizes.hw[i], sizes.hw[i] + 2);
  if (!gears.empty()) return ShapeKind::kImageGears;

  size_t count = 0;
  ACL_CHECK(acl, aclmdlGetInputDynamicGearCount, desc, kAllInputs, &count);
  if (count == 0) throw std::runtime_error("the model has a gear input, but ACL lists no gear");
  std::vector<aclmdlIODims> all(count);
  ACL_CHECK(acl, aclmdlGetInputDynamicDims, desc, kAllInputs, all.data(), count);
  for (const aclmdlIODims& gear : all) gears.emplace_back(gear.dims, gear.dims + gear.dimCount);
  return ShapeKind::kDimsGears;
}

// The model's own order, where the names are not known or not the inputs'.
std::vector<size_t> positions_of(const std::vector<std::string>& names,
                                 const std::vector<Port>& inputs) {
  std::vector<size_t> positions;
  for (const std::string& name : names) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].name == name) positions.push_back(i);
    }
  }
  if (names.empty() || positions.size() != names.size()) {
    positions.resize(inputs.size());
    std::iota(positions.begin(), positions.end(), 0);
  }
  return positions;
}

}  // namespace

ModelIo::ModelIo(const Caller& acl, uint32_t model, aclmdlDesc* desc,
                 const std::vector<std::string>& gear_names) {
  const size_t input_count = ACL_VALUE(acl, aclmdlGetNumInputs, desc);
  for (size_t i = 0; i < input_count; ++i) {
    const std::string name = ACL_OBJECT(acl, aclmdlGetInputNameByIndex, desc, i);
    if (name == kGearInput) {
      gear_input = i;
      gear_input_bytes = ACL_VALUE(acl, aclmdlGetInputSizeByIndex, desc, i);
      if (gear_input_bytes == 0) acl.fail("aclmdlGetInputSizeByIndex", "gave 0 for the gear input");
      kind = read_gears(acl, desc, gears);
    } else {
      inputs.push_back(read_input(acl, model, desc, i, name));
    }
  }
  if (inputs.empty()) acl.fail("aclmdlGetNumInputs", "found no input");
  gear_order =
      positions_of(kind == ShapeKind::kDimsGears ? gear_names : std::vector<std::string>{}, inputs);
  const size_t output_count = ACL_VALUE(acl, aclmdlGetNumOutputs, desc);
  if (output_count == 0) acl.fail("aclmdlGetNumOutputs", "found no output");
  for (size_t i = 0; i < output_count; ++i) outputs.push_back(read_output(acl, desc, i));

  for (const Port& input : inputs) {
    if (is_free(input.declared) && !has_gears()) kind = ShapeKind::kRange;
  }
  for (const Port& input : inputs) {
    if (kind == ShapeKind::kRange || input.reported_bytes > 0) continue;
    if (is_free(input.declared) || byte_size(input.declared, input.type) > 0) {
      acl.fail("aclmdlGetInputSizeByIndex", "gave 0 for '" + input.name + "'");
    }
  }
  for (const Port& output : outputs) {
    outputs_vary |= kind == ShapeKind::kRange || (is_free(output.declared) && !has_gears()) ||
                    (output.reported_bytes == 0 && byte_size(output.declared, output.type) > 0);
  }
  for (const Port& output : outputs) {
    if (!outputs_vary && output.reported_bytes < byte_size(output.declared, output.type)) {
      acl.fail("aclmdlGetOutputSizeByIndex", "gave too little for '" + output.name + "'");
    }
  }
}

Dims ModelIo::gear_for(const dnm_shape* shapes) const {
  Dims gear;
  for (size_t i : gear_order) {
    if (kind == ShapeKind::kDimsGears) {
      gear.insert(gear.end(), shapes[i].dims, shapes[i].dims + shapes[i].rank);
      continue;
    }
    Dims chosen;
    for (size_t axis = 0; axis < shapes[i].rank; ++axis) {
      if (inputs[i].declared.dims[axis] < 0) chosen.push_back(shapes[i].dims[axis]);
    }
    if (!gear.empty() && !chosen.empty() && chosen != gear) {
      throw std::runtime_error("the inputs ask for two gears at once: " + to_text(gear) + " and " +
                               to_text(chosen));
    }
    if (!chosen.empty()) gear = chosen;
  }
  if (std::find(gears.begin(), gears.end(), gear) != gears.end()) return gear;
  std::string known;
  for (const Dims& other : gears) known += (known.empty() ? "" : "; ") + to_text(other);
  throw std::runtime_error("the model has no gear " + to_text(gear) + "; its gears are " + known);
}

std::string ModelIo::gear_shapes(size_t input) const {
  size_t start = 0;
  for (size_t i : gear_order) {
    if (i == input) break;
    start += inputs[i].declared.rank;
  }
  const size_t end = start + inputs[input].declared.rank;
  std::string text;
  for (const Dims& gear : gears) {
    if (kind != ShapeKind::kDimsGears || start == end || gear.size() < end) return "";
    text += (text.empty() ? "" : ";") + to_text(Dims(gear.data() + start, gear.data() + end));
  }
  return text;
}

dnm_shape to_shape(const aclmdlIODims& dims) {
  if (dims.dimCount > DNM_MAX_RANK) throw std::runtime_error("a tensor has more than 16 dims");
  dnm_shape shape{dims.dimCount, {}};
  std::copy_n(dims.dims, dims.dimCount, shape.dims);
  return shape;
}

bool is_free(const dnm_shape& shape) {
  return std::any_of(shape.dims, shape.dims + shape.rank, [](int64_t dim) { return dim < 0; });
}

bool has_any_rank(const dnm_shape& shape) {
  return shape.rank == 1 && shape.dims[0] == DNM_ANY_RANK;
}

size_t byte_size(const dnm_shape& shape, const DataType& type) {
  if (is_free(shape)) return 0;
  size_t bytes = type.size;
  for (size_t i = 0; i < shape.rank; ++i) bytes *= static_cast<size_t>(shape.dims[i]);
  return bytes;
}

void require_fit(const Port& input, const dnm_shape& shape) {
  const dnm_shape& declared = input.declared;
  const auto fits = [](int64_t wanted, int64_t given) { return wanted < 0 || wanted == given; };
  if (!is_free(shape) &&
      (has_any_rank(declared) || std::equal(declared.dims, declared.dims + declared.rank,
                                            shape.dims, shape.dims + shape.rank, fits))) {
    return;
  }
  throw std::runtime_error("input '" + input.name + "' has shape " + to_text(to_dims(declared)) +
                           ", which cannot become " + to_text(to_dims(shape)));
}

}  // namespace acl
