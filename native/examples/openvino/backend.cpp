// A dnmetis backend for OpenVINO. Options: `device` (default CPU), and `precision` (default f32,
// since OpenVINO otherwise picks bf16 wherever the processor has it).
#include <dnmetis_backend.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <openvino/openvino.hpp>

namespace {

const char* numpy_name(const ov::element::Type& type) {
  static const std::map<std::string, const char*> names = {
      {"f16", "float16"}, {"bf16", "bfloat16"}, {"f32", "float32"}, {"f64", "float64"},
      {"i8", "int8"},     {"i16", "int16"},     {"i32", "int32"},   {"i64", "int64"},
      {"u8", "uint8"},    {"u16", "uint16"},    {"u32", "uint32"},  {"u64", "uint64"},
      {"boolean", "bool"}};
  const auto found = names.find(type.get_type_name());
  if (found == names.end()) throw std::runtime_error("unsupported type " + type.get_type_name());
  return found->second;
}

void set_shape(dnm_tensor& tensor, const ov::PartialShape& shape, const ov::element::Type& type) {
  tensor.shape = {1, {DNM_ANY_RANK}};
  tensor.bytes = shape.is_static() ? ov::shape_size(shape.to_shape()) * type.size() : 0;
  if (shape.rank().is_dynamic()) return;
  if (shape.size() > DNM_MAX_RANK) throw std::runtime_error("a tensor has too many dims");
  tensor.shape.rank = shape.size();
  std::transform(shape.begin(), shape.end(), tensor.shape.dims, [](const ov::Dimension& dim) {
    return dim.is_static() ? dim.get_length() : DNM_FREE_DIM;
  });
}

template <class Step>
const char* guarded(Step step) {
  try {
    step();
    return nullptr;
  } catch (const std::exception& error) {
    thread_local std::string message;
    return (message = error.what()).c_str();
  }
}

}  // namespace

struct dnm_session {
  explicit dnm_session(const dnm_config& config) {
    std::map<std::string, std::string> options = {{"device", "CPU"}, {"precision", "f32"}};
    for (size_t i = 0; i < config.option_count; ++i) {
      const std::string key = config.options[i].key;
      if (options.count(key) == 0) throw std::runtime_error("unknown option " + key);
      options[key] = config.options[i].value;
    }
    compiled = core.compile_model(
        std::string(config.model_path), options["device"],
        ov::AnyMap{{ov::hint::inference_precision.name(), options["precision"]}});
    request = compiled.create_infer_request();
    for (const auto& port : compiled.inputs()) inputs.push_back(describe(port));
    for (const auto& port : compiled.outputs()) outputs.push_back(describe(port));
    model = {sizeof model, inputs.size(), inputs.data(), outputs.size(), outputs.data(), 0};
  }

  dnm_tensor describe(const ov::Output<const ov::Node>& port) {
    names.push_back(port.get_names().empty() ? std::to_string(names.size()) : port.get_any_name());
    dnm_tensor tensor{names.back().c_str(), numpy_name(port.get_element_type()), {}, 0};
    set_shape(tensor, port.get_partial_shape(), port.get_element_type());
    return tensor;
  }

  void reshape(const dnm_shape* shapes) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ov::Shape shape(shapes[i].dims, shapes[i].dims + shapes[i].rank);
      const ov::element::Type type = compiled.input(i).get_element_type();
      request.set_input_tensor(i, ov::Tensor(type, shape));
      set_shape(inputs[i], shape, type);
    }
    // Free again, until the next execute shows what they are.
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto& port = compiled.output(i);
      set_shape(outputs[i], port.get_partial_shape(), port.get_element_type());
    }
  }

  void copy_in(const void* const* sources) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      std::memcpy(request.get_input_tensor(i).data(), sources[i], inputs[i].bytes);
    }
  }

  void execute() {
    request.infer();
    for (size_t i = 0; i < outputs.size(); ++i) {
      const ov::Tensor result = request.get_output_tensor(i);
      set_shape(outputs[i], result.get_shape(), result.get_element_type());
    }
  }

  void copy_out(void* const* targets) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      std::memcpy(targets[i], request.get_output_tensor(i).data(), outputs[i].bytes);
    }
  }

  ov::Core core;
  ov::CompiledModel compiled;
  ov::InferRequest request;
  std::deque<std::string> names;  // a deque, so that adding one does not move the others
  std::vector<dnm_tensor> inputs, outputs;
  dnm_model model{};
};

const dnm_backend* dnm_get_backend() {
  static const dnm_backend table = [] {
    dnm_backend b{};
    b.struct_size = sizeof b;
    b.abi_major = DNM_ABI_MAJOR;
    b.open = [](const dnm_config* config, dnm_session** s) {
      return guarded([&] { *s = new dnm_session(*config); });
    };
    b.close = [](dnm_session* s) { return guarded([&] { delete s; }); };
    b.describe = [](dnm_session* s) -> const dnm_model* { return &s->model; };
    b.copy_in = [](dnm_session* s, const void* const* in) {
      return guarded([&] { s->copy_in(in); });
    };
    b.execute = [](dnm_session* s) { return guarded([&] { s->execute(); }); };
    b.copy_out = [](dnm_session* s, void* const* out) {
      return guarded([&] { s->copy_out(out); });
    };
    b.reshape = [](dnm_session* s, const dnm_shape* in) {
      return guarded([&] { s->reshape(in); });
    };
    b.property = [](dnm_session*, const char* key) {
      return std::strcmp(key, "library") == 0 ? ov::get_openvino_version().buildNumber : nullptr;
    };
    return b;
  }();
  return &table;
}
