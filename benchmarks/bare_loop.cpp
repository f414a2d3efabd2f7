// The least that a program can do to run a model: the baseline for host cost. Preloaded, it also
// counts the process's heap allocations.
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <initializer_list>

#include "acl_api.h"

namespace {

std::atomic<long> allocation_count{0};
aclrtContext context;
uint32_t model;
size_t sizes[2];
void *device[2], *host[2];
aclmdlDataset* datasets[2];

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void check(aclError code) {
  if (code != 0) std::abort();
}

}  // namespace

extern "C" {

void* __libc_malloc(size_t);
void* malloc(size_t size) {
  allocation_count.fetch_add(1, std::memory_order_relaxed);
  return __libc_malloc(size);
}
long allocations() { return allocation_count; }

// AscendCL is already initialised, by the code under test.
void bare_open(const char* path, size_t input_bytes, size_t output_bytes) {
  check(aclrtSetDevice(0));
  check(aclrtCreateContext(&context, 0));
  check(aclmdlLoadFromFile(path, &model));
  sizes[0] = input_bytes;
  sizes[1] = output_bytes;
  for (int i : {0, 1}) {
    check(aclrtMalloc(&device[i], sizes[i], 0));
    check(aclrtMallocHost(&host[i], sizes[i]));
    datasets[i] = aclmdlCreateDataset();
    check(aclmdlAddDatasetBuffer(datasets[i], aclCreateDataBuffer(device[i], sizes[i])));
  }
}

void bare_read_from(void* input) { host[0] = input; }

// Seconds for each request.
double bare_requests(int count) {
  check(aclrtSetCurrentContext(context));
  const double start = now();
  for (int i = 0; i < count; ++i) {
    check(aclrtMemcpy(device[0], sizes[0], host[0], sizes[0], acl::kHostToDevice));
    check(aclmdlExecute(model, datasets[0], datasets[1]));
    check(aclrtMemcpy(host[1], sizes[1], device[1], sizes[1], acl::kDeviceToHost));
  }
  return (now() - start) / count;
}

void bare_executes(int count, double* seconds) {
  check(aclrtSetCurrentContext(context));
  for (int i = 0; i < count; ++i) {
    const double start = now();
    check(aclmdlExecute(model, datasets[0], datasets[1]));
    seconds[i] = now() - start;
  }
}
}
