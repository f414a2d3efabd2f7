#include "program.h"

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "machine.h"

namespace emu {
namespace {

constexpr size_t kHeaderSize = 256;
constexpr uint32_t kTasksPartition = 2;
constexpr char kSignature[] = "dnmetis-emulator 1\n";

template <class Number>
Number read_at(std::istream& file, size_t offset) {
  Number value{};
  file.seekg(offset).read(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

// Empty for a file that a real atc wrote.
std::string read_description(std::istream& file, size_t file_size) {
  const auto length64 = read_at<uint64_t>(file, 184);
  const uint64_t length = length64 ? length64 : read_at<uint32_t>(file, 76);
  if (read_at<uint32_t>(file, 0) != 0x444F4D49 || file_size != kHeaderSize + length) {
    throw Failure{kBadModelData, "not an .om file, or a truncated one"};
  }
  const uint32_t count = read_at<uint32_t>(file, kHeaderSize);
  if (length64 == 0 || count > 8) return "";
  uint64_t offset = kHeaderSize + 8 + 24 * count;
  for (size_t entry = kHeaderSize + 8, i = 0; i < count; ++i, entry += 24) {
    const auto size = read_at<uint64_t>(file, entry + 16);
    if (read_at<uint32_t>(file, entry) == kTasksPartition && size < file_size) {
      std::string text(size, '\0');
      file.seekg(offset).read(text.data(), size);
      return text.rfind(kSignature, 0) == 0 ? text.substr(std::strlen(kSignature)) : "";
    }
    offset += size;
  }
  return "";
}

Dims read_dims(std::istream& line) {
  size_t rank = 0;
  line >> rank;
  Dims dims(std::min<size_t>(rank, 128));
  for (int64_t& dim : dims) line >> dim;
  return dims;
}

Tensor read_tensor(std::istream& line) {
  Tensor tensor{};
  std::string type;
  line >> type >> tensor.bytes >> tensor.aipp_type >> tensor.aipp_format;
  tensor.dims = read_dims(line);
  line.get();
  std::getline(line, tensor.name);
  tensor.type = {13, "string", 1};
  for (const acl::DataType& known : acl::kDataTypes) {
    if (type == known.name) tensor.type = known;
  }
  return tensor;
}

void read_timing(std::istream& line, Timing& t) {
  line >> t.latency_us >> t.first_us >> t.copy_us_per_mb >> t.spin_us >> t.noise >> t.stall_rate >>
      t.stall_factor >> t.drift >> t.drift_seconds;
  if (double jitter_us = 0; line >> jitter_us) t.jitter_us = jitter_us;
}

}  // namespace

Program Program::read(const std::string& path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) throw Failure{kBadModelPath, "cannot read " + path};
  Program program;
  program.file_size = file.tellg();
  std::istringstream description(read_description(file, program.file_size));
  if (description.str().empty()) {
    const std::string reason = path + " holds kernels for a real NPU";
    // See dnmetis_orch/emulator/limits.py.
    if (const char* note = std::getenv("DNMETIS_EMULATOR_LIMIT")) std::ofstream(note) << reason;
    throw Failure{kGeFailure, reason};
  }
  for (std::string text, word; std::getline(description, text);) {
    std::istringstream line(text);
    line >> word;
    if (word == "input") program.inputs.push_back(read_tensor(line));
    if (word == "output") program.outputs.push_back(read_tensor(line));
    if (word == "shapes") line >> program.shapes;
    if (word == "soc") line >> program.soc;
    for (size_t input = 0; word == "order" && line >> input;) program.order.push_back(input);
    for (int byte = 0; word == "aipp" && !program.inputs.empty() && line >> byte;) {
      program.inputs.back().aipp_settings.push_back(static_cast<unsigned char>(byte));
    }
    if (word == "faults") line >> program.faults;
    if (word == "synthetic") program.synthetic = true;
    if (word == "timing") read_timing(line, program.timing);
    if (word == "task") {
      Task& task = program.tasks.emplace_back();
      std::getline(line >> task.us >> task.type >> std::ws, task.name);
    }
    if (word == "gear") {
      Gear& gear = program.gears.emplace_back();
      for (size_t i = 0; i < program.inputs.size(); ++i) gear.inputs.push_back(read_dims(line));
      for (size_t i = 0; i < program.outputs.size(); ++i) gear.outputs.push_back(read_dims(line));
    }
  }
  for (size_t i = 0, given = program.order.size(); given == 0 && i < program.inputs.size(); ++i)
    program.order.push_back(i);
  if (!program.gears.empty()) {
    program.inputs.push_back({acl::kGearInput, {9, "int64", 8}, 8, acl::kNoAipp, 0, {1}});
  }
  return program;
}

std::string family_of(const std::string& soc) {
  if (soc == "Ascend910B") return "910";  // unlike Ascend910B1
  const char* const families[][2] = {{"Ascend310P", "310P"},   {"Ascend310B", "310B"},
                                     {"Ascend310", "310"},     {"Ascend910B", "910B"},
                                     {"Ascend910_93", "910B"}, {"Ascend910_", ""},
                                     {"Ascend910", "910"}};
  for (const auto& [start, family] : families) {
    if (soc.rfind(start, 0) == 0) return family;
  }
  return "";
}

size_t byte_size(const Dims& dims, const acl::DataType& type) {
  size_t bytes = type.size;
  for (int64_t dim : dims) bytes *= dim < 0 ? 0 : dim;
  return bytes;
}

}  // namespace emu
