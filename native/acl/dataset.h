#pragma once

#include <vector>

#include "model_io.h"
#include "runtime.h"

namespace acl {

// An aclmdlDataset with one device allocation for each tensor. release() copes with any state that
// a failed call leaves it in.
class Dataset {
 public:
  void create(const Caller& acl, const std::vector<size_t>& sizes, int malloc_policy);
  // For shape ranges: tells ACL the shape of input `index`, growing its buffer where needed.
  void set_shape(const Caller& acl, size_t index, const dnm_shape& shape, const DataType& type);
  void release(const Caller& acl, Teardown& teardown);

  aclmdlDataset* handle() const { return handle_; }
  void* memory(size_t index) const { return buffers_[index].memory; }
  size_t capacity(size_t index) const { return buffers_[index].capacity; }

 private:
  struct Buffer {
    void* memory = nullptr;
    size_t capacity = 0;
    aclDataBuffer* handle = nullptr;
    aclTensorDesc* shape = nullptr;
  };
  void reserve(const Caller& acl, Buffer& buffer, size_t bytes) const;

  aclmdlDataset* handle_ = nullptr;
  std::vector<Buffer> buffers_;
  int malloc_policy_ = 0;
};

}  // namespace acl
