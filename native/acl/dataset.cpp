#include "dataset.h"

#include <algorithm>
#include <utility>

namespace acl {

void Dataset::create(const Caller& acl, const std::vector<size_t>& sizes, int malloc_policy) {
  malloc_policy_ = malloc_policy;
  handle_ = ACL_OBJECT(acl, aclmdlCreateDataset);
  for (size_t bytes : sizes) {
    Buffer& buffer = buffers_.emplace_back();
    reserve(acl, buffer, bytes);
    buffer.handle = ACL_OBJECT(acl, aclCreateDataBuffer, buffer.memory, bytes);
    ACL_CHECK(acl, aclmdlAddDatasetBuffer, handle_, buffer.handle);
  }
}

void Dataset::reserve(const Caller& acl, Buffer& buffer, size_t bytes) const {
  bytes = std::max<size_t>(bytes, 1);  // aclrtMalloc refuses 0
  if (bytes <= buffer.capacity) return;
  buffer.capacity = 0;
  if (void* old = std::exchange(buffer.memory, nullptr)) ACL_CHECK(acl, aclrtFree, old);
  void* memory = nullptr;
  ACL_CHECK(acl, aclrtMalloc, &memory, bytes, malloc_policy_);
  buffer.memory = memory;
  buffer.capacity = bytes;
}

void Dataset::set_shape(const Caller& acl, size_t index, const dnm_shape& shape,
                        const DataType& type) {
  Buffer& buffer = buffers_[index];
  const size_t bytes = byte_size(shape, type);
  reserve(acl, buffer, bytes);
  ACL_CHECK(acl, aclUpdateDataBuffer, buffer.handle, buffer.memory, bytes);
  if (auto* old = std::exchange(buffer.shape, nullptr)) ACL_VALUE(acl, aclDestroyTensorDesc, old);
  // Kept alive after the setter, since only recent releases are known to copy it.
  buffer.shape = ACL_OBJECT(acl, aclCreateTensorDesc, type.code, static_cast<int>(shape.rank),
                            shape.dims, kFormatNd);
  ACL_CHECK(acl, aclmdlSetDatasetTensorDesc, handle_, buffer.shape, index);
}

void Dataset::release(const Caller& acl, Teardown& teardown) {
  if (handle_) teardown.attempt([&] { ACL_CHECK(acl, aclmdlDestroyDataset, handle_); });
  for (const Buffer& buffer : buffers_) {
    if (buffer.shape) ACL_VALUE(acl, aclDestroyTensorDesc, buffer.shape);
    if (buffer.handle)
      teardown.attempt([&] { ACL_CHECK(acl, aclDestroyDataBuffer, buffer.handle); });
    if (buffer.memory) teardown.attempt([&] { ACL_CHECK(acl, aclrtFree, buffer.memory); });
  }
}

}  // namespace acl
