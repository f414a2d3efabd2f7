// Data buffers, datasets and tensor descriptions.
#include "machine.h"

using namespace emu;

namespace {

// The getter's descriptions belong to a dataset, and are valid too.
const aclTensorDesc& find_tensor_desc(const aclTensorDesc* handle) {
  for (const auto& [key, dataset] : machine().datasets) {
    for (const auto& [index, shape] : dataset->shapes) {
      if (&shape == handle) return shape;
    }
  }
  return *find(machine().tensor_descs, handle);
}

}  // namespace

aclDataBuffer* aclCreateDataBuffer(void* address, size_t size) {
  return enter_for<aclDataBuffer*>(__func__, nullptr,
                                   [&] { return adopt(machine().buffers, {address, size}); });
}

aclError aclDestroyDataBuffer(const aclDataBuffer* buffer) {
  return enter(__func__, [&] { destroy(machine().buffers, buffer); });
}

aclError aclUpdateDataBuffer(aclDataBuffer* buffer, void* address, size_t size) {
  return enter(__func__, [&] { *find(machine().buffers, buffer) = {address, size}; });
}

aclmdlDataset* aclmdlCreateDataset() {
  return enter_for<aclmdlDataset*>(__func__, nullptr, [] { return adopt(machine().datasets, {}); });
}

aclError aclmdlDestroyDataset(const aclmdlDataset* dataset) {
  return enter(__func__, [&] {
    if (is_pending(find(machine().datasets, dataset)->last_queued)) {
      violation(kGeFailure, "dataset destroyed while in flight");
    }
    destroy(machine().datasets, dataset);
  });
}

aclError aclmdlAddDatasetBuffer(aclmdlDataset* dataset, aclDataBuffer* buffer) {
  return enter(__func__, [&] {
    find(machine().datasets, dataset)->buffers.push_back(find(machine().buffers, buffer).get());
  });
}

aclTensorDesc* aclCreateTensorDesc(int dtype, int rank, const int64_t* dims, int) {
  return enter_for<aclTensorDesc*>(__func__, nullptr, [&] {
    return adopt(machine().tensor_descs, {Dims(dims, dims + rank), dtype});
  });
}

void aclDestroyTensorDesc(const aclTensorDesc* desc) {
  enter(__func__, [&] { destroy(machine().tensor_descs, desc); });
}

size_t aclGetTensorDescNumDims(const aclTensorDesc* desc) {
  return enter_for<size_t>(__func__, 0, [&] { return find_tensor_desc(desc).dims.size(); });
}

aclError aclGetTensorDescDimV2(const aclTensorDesc* desc, size_t axis, int64_t* dim) {
  return enter(__func__, [&] {
    const Dims& dims = find_tensor_desc(desc).dims;
    if (axis >= dims.size()) violation(kInvalidParam, "axis out of range");
    *dim = dims[axis];
  });
}

aclError aclmdlSetDatasetTensorDesc(aclmdlDataset* dataset, aclTensorDesc* desc, size_t index) {
  return enter(__func__,
               [&] { find(machine().datasets, dataset)->shapes[index] = find_tensor_desc(desc); });
}

aclTensorDesc* aclmdlGetDatasetTensorDesc(const aclmdlDataset* dataset, size_t index) {
  return enter_for<aclTensorDesc*>(__func__, nullptr, [&] {
    auto& shapes = find(machine().datasets, dataset)->shapes;
    return shapes.count(index) ? &shapes[index] : nullptr;
  });
}
