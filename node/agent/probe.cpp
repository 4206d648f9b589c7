#include "node/agent/probe.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <span>
#include <system_error>

#include "base/error.hpp"
#include "base/json_writer.hpp"
#include "node/agent/gpus/kernel_files.hpp"

namespace cellshare::agent {
namespace {

template <typename... Arguments>
void call_cuda(void* library, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  if (function == nullptr) reject("libcuda.so.1 has no {}", name);
  if (const int status = function(arguments...); status != 0)
    reject("{} fails with CUDA's error {}", name, status);
}

OrderedJson cuda_gpus() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) reject("{}", dlerror());
  call_cuda(library, "cuInit", 0U);
  int count = 0;
  call_cuda(library, "cuDeviceGetCount", &count);
  auto gpus = OrderedJson::array();
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    std::array<char, 256> model{};
    std::array<unsigned char, 16> id{};
    call_cuda(library, "cuDeviceGet", &device, ordinal);
    call_cuda(library, "cuDeviceGetName", model.data(), static_cast<int>(model.size() - 1), device);
    call_cuda(library, "cuDeviceGetUuid", id.data(), device);
    std::string uuid = fmt::format("GPU-{:02x}", fmt::join(id, ""));
    for (const std::size_t dash : {12, 17, 22, 27}) uuid.insert(dash, "-");
    gpus.push_back({{"model", model.data()}, {"uuid", uuid}});
  }
  return gpus;
}

void open_device(const std::filesystem::path& file) {
  const int descriptor = open(file.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor < 0)
    reject("cannot open {}: {}", file.string(), std::generic_category().message(errno));
  close(descriptor);
}

// ROCm's libraries are the image's own, so the device files are all that we give.
OrderedJson amd_gpus(const std::filesystem::path& dev) {
  open_device(dev / "kfd");
  auto gpus = OrderedJson::array();
  for (const int minor : numbered_entries(dev / "dri", "renderD")) {
    const std::string name = fmt::format("renderD{}", minor);
    open_device(dev / "dri" / name);
    gpus.push_back({{"model", "AMD " + name}});
  }
  return gpus;
}

}  // namespace

std::string probe(const std::filesystem::path& dev) try {
  return dump_json({{"gpus", exists(dev / "kfd") ? amd_gpus(dev) : cuda_gpus()}});
} catch (const InputError& error) {
  return dump_json({{"error", error.what()}});
}

}  // namespace cellshare::agent
