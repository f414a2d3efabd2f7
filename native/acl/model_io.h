// What a loaded model takes and gives, and the gears that it was compiled for.
#pragma once

#include <string>
#include <vector>

#include "options.h"

namespace acl {

using Dims = std::vector<int64_t>;

struct Port {
  std::string name;
  size_t index;  // in ACL's list, which may hold the gear input too
  DataType type;
  dnm_shape declared;
  size_t reported_bytes;      // of the largest gear; can be 0 with shape ranges
  std::string image_format;   // set where AIPP takes raw image bytes
  std::string aipp_settings;  // in hexadecimal
};

enum class ShapeKind { kStatic, kBatchGears, kImageGears, kDimsGears, kRange };

struct ModelIo {
  ModelIo(const Caller& acl, uint32_t model, aclmdlDesc* desc, const Options& options);

  // The setter's arguments for these input shapes; throws, listing the gears, if there is none.
  Dims gear_for(const dnm_shape* shapes) const;
  // An input's whole shape in each dims gear, as "1,16;1,32". Empty for other kinds.
  std::string gear_shapes(size_t input) const;
  bool has_gears() const { return !gears.empty(); }

  std::vector<Port> inputs, outputs;
  ShapeKind kind = ShapeKind::kStatic;
  std::vector<Dims> gears;
  std::vector<size_t> gear_order;  // the inputs whose dims make up a dims gear
  size_t gear_input = 0, gear_input_bytes = 0;
  bool outputs_vary = false;  // their shapes are known only after each execute
  std::optional<DynamicAipp> aipp;

 private:
  void take_raw_images(const Caller& acl, aclmdlDesc* desc, Port& image, size_t parameter_input,
                       const Options& options);
};

dnm_shape to_shape(const aclmdlIODims& dims);
bool is_free(const dnm_shape& shape);
bool has_any_rank(const dnm_shape& shape);
size_t byte_size(const dnm_shape& shape, const DataType& type);
void require_fit(const Port& input, const dnm_shape& shape);

}  // namespace acl
