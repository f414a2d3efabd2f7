// Device and pinned memory, and copies between them.
#include <cstring>

#include "machine.h"

using namespace emu;

namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kDeviceMemory = size_t{16} << 30;
constexpr int kUninitialized = 0xCD;

size_t rounded_up(size_t size) { return (size + kAlignment - 1) / kAlignment * kAlignment; }

void* allocate(size_t size, bool on_device) {
  // Outside the user address space of both x86_64 and aarch64, so a dereference crashes.
  static uintptr_t next_device_address = uintptr_t{0x40} << 48;
  Machine& m = machine();
  require_context();
  if (size == 0) violation(kInvalidParam, "allocation of 0 bytes");
  const bool fits = !on_device || size <= kDeviceMemory - m.device_bytes;
  char* bytes =
      fits ? static_cast<char*>(std::aligned_alloc(kAlignment, rounded_up(size))) : nullptr;
  if (bytes == nullptr) throw Failure{kOutOfMemory, "cannot allocate " + std::to_string(size)};
  std::memset(bytes, kUninitialized, size);
  auto address = reinterpret_cast<uintptr_t>(bytes);
  if (on_device && !m.runs_on_device) {
    address = next_device_address;
    next_device_address += rounded_up(size) + kAlignment;
  }
  m.blocks[address] = std::make_shared<Block>(Block{address, size, on_device, {bytes, std::free}});
  if (on_device) m.device_bytes += size;
  return reinterpret_cast<void*>(address);
}

void release(void* address, bool on_device) {
  Machine& m = machine();
  const auto found = m.blocks.find(reinterpret_cast<uintptr_t>(address));
  if (found == m.blocks.end() || found->second->on_device != on_device) {
    violation(kInvalidParam, "free of memory that the matching allocator did not give");
  }
  if (found->second.use_count() > 1)
    violation(kRtInvalid, "memory freed while work is queued on it");
  if (on_device) m.device_bytes -= found->second->size;
  m.blocks.erase(found);
}

// `block` is null for ordinary host memory.
Span locate(const void* pointer, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const auto after = machine().blocks.upper_bound(address);
  if (after != machine().blocks.begin()) {
    const std::shared_ptr<Block>& block = std::prev(after)->second;
    const size_t offset = address - block->address;
    if (offset < block->size) {
      if (bytes > block->size - offset) violation(kRtInvalid, "access past an allocation's end");
      return {block, block->bytes.get() + offset};
    }
  }
  if (address == 0 || address >> 48 == 0x40) violation(kRtInvalid, "null or freed address");
  return {nullptr, static_cast<char*>(const_cast<void*>(pointer))};
}

struct Copy {
  Copy(void* dst, size_t room, const void* src, size_t size, int kind)
      : target(locate(dst, size)), source(locate(src, size)), bytes(size) {
    if (bytes == 0) violation(kRtInvalid, "copy of 0 bytes");
    if (bytes > room) violation(kRtInvalid, "copy longer than dstMax");
    const bool from_device = source.block && source.block->on_device;
    to_device = target.block && target.block->on_device;
    const int actual = 2 * from_device + to_device;
    if (kind != actual && !machine().runs_on_device) violation(kRtInvalid, "wrong copy kind");
  }
  int64_t duration_ns() const { return static_cast<int64_t>(bytes * machine().copy_ns_per_byte); }
  void operator()() const { std::memcpy(target.data, source.data, bytes); }

  Span target, source;
  size_t bytes;
  bool to_device;
};

}  // namespace

Span emu::device_span(const void* address, size_t bytes) {
  Span span = locate(address, bytes);
  if (!span.block || !span.block->on_device) violation(kGeInvalid, "a buffer is not device memory");
  return span;
}

aclError aclrtMalloc(void** address, size_t size, int policy) {
  return enter(__func__, [&] {
    if (policy < 0 || policy > 2) violation(kInvalidParam, "unknown allocation policy");
    *address = allocate(size, true);
  });
}

aclError aclrtMallocHost(void** address, size_t size) {
  return enter(__func__, [&] { *address = allocate(size, false); });
}

aclError aclrtFree(void* address) {
  return enter(__func__, [&] { release(address, true); });
}

aclError aclrtFreeHost(void* address) {
  return enter(__func__, [&] { release(address, false); });
}

aclError aclrtMemcpy(void* dst, size_t room, const void* src, size_t size, int kind) {
  return enter(__func__, [&] {
    require_context();
    const Copy copy(dst, room, src, size, kind);
    const int64_t duration = copy.duration_ns(), end = duration ? now_ns() + duration : 0;
    copy();
    if (duration > 0) wait_until(end);
  });
}

aclError aclrtMemcpyAsync(void* dst, size_t room, const void* src, size_t size, int kind,
                          aclrtStream handle) {
  return enter(__func__, [&] {
    const auto stream = find_stream(handle);
    const Copy copy(dst, room, src, size, kind);
    if (!copy.source.block || !copy.target.block) {
      violation(kRtInvalid, "an async copy needs aclrtMallocHost memory");
    }
    if (kind == 0) violation(kRtInvalid, "async copies between host buffers are unsupported");
    if ((reinterpret_cast<uintptr_t>(dst) | reinterpret_cast<uintptr_t>(src)) % kAlignment != 0) {
      violation(kRtInvalid, "an async copy needs 64-byte alignment");
    }
    Device& device = machine().devices[stream->context->device];
    enqueue(*stream, device.copy_free_at_ns[copy.to_device], copy.duration_ns(), copy);
  });
}

aclError aclrtMemset(void* address, size_t room, int32_t value, size_t size) {
  return enter(__func__, [&] {
    require_context();
    const Span span = locate(address, size);
    if (!span.block || size > room) violation(kRtInvalid, "memset outside ACL's own memory");
    std::memset(span.data, value, size);
  });
}

aclError aclrtGetMemInfo(int kind, size_t* free, size_t* total) {
  return enter(__func__, [&] {
    require_context();
    *total = kind == acl::kDdr ? kDeviceMemory : 0;  // like a 310P, it has no HBM
    *free = kind == acl::kDdr ? kDeviceMemory - machine().device_bytes : 0;
  });
}
