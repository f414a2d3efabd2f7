// The least that a program can do to run a folder: bare_files MODEL IN OUT COUNT IN_BYTES OUT_BYTES
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "acl_api.h"

static void require(bool holds) {
  if (!holds) std::abort();
}

int main(int, char** arguments) {
  const ssize_t sizes[2] = {std::atol(arguments[5]), std::atol(arguments[6])};
  uint32_t model;
  void *device[2], *host[2];
  aclmdlDataset* datasets[2];
  require(!aclInit(nullptr) && !aclrtSetDevice(0) && !aclmdlLoadFromFile(arguments[1], &model));
  for (int i : {0, 1}) {
    require(!aclrtMalloc(&device[i], sizes[i], 0) && !aclrtMallocHost(&host[i], sizes[i]));
    datasets[i] = aclmdlCreateDataset();
    require(!aclmdlAddDatasetBuffer(datasets[i], aclCreateDataBuffer(device[i], sizes[i])));
  }
  for (int number = 0; number < std::atoi(arguments[4]); ++number) {
    const std::string name = "/" + std::to_string(number) + ".bin";
    const int in = open((arguments[2] + name).c_str(), O_RDONLY);
    require(read(in, host[0], sizes[0]) == sizes[0] && !close(in));
    require(!aclrtMemcpy(device[0], sizes[0], host[0], sizes[0], acl::kHostToDevice));
    require(!aclmdlExecute(model, datasets[0], datasets[1]));
    require(!aclrtMemcpy(host[1], sizes[1], device[1], sizes[1], acl::kDeviceToHost));
    const int out = open((arguments[3] + name).c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
    require(write(out, host[1], sizes[1]) == sizes[1] && !close(out));
  }
}
