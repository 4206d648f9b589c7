#include "node/agent/supply/driver_files.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

namespace cellshare::agent {
namespace {

namespace fs = std::filesystem;

bool is_driver_library(const std::string& name) {
  constexpr std::array kStems{
      "libcuda.so",        "libcudadebugger.so",    "libnvcuvid.so",     "libnvidia-allocator",
      "libnvidia-cfg",     "libnvidia-encode",      "libnvidia-gpucomp", "libnvidia-ml",
      "libnvidia-nvvm",    "libnvidia-opticalflow", "libnvidia-pkcs11",  "libnvidia-ptxjitcompiler",
      "libnvidia-tileiras"};
  return std::ranges::any_of(kStems, [&](const char* stem) { return name.starts_with(stem); });
}

// A path outside the root is mounted in the agent where the host has it.
fs::path path_on_host(const HostPaths& host, const fs::path& seen) {
  const fs::path below = seen.lexically_relative(host.root);
  return below.empty() || *below.begin() == ".." ? seen : "/" / below;
}

}  // namespace

std::vector<HostPath> driver_files(const HostPaths& host, const fs::path& libraries) {
  std::error_code ignored;
  std::set<fs::path> names;
  for (const auto& entry : fs::directory_iterator(libraries, ignored)) {
    const fs::path name = entry.path().filename();
    if (is_driver_library(name) && entry.is_regular_file(ignored)) names.insert(name);
  }
  if (!names.contains("libcuda.so.1")) return {};
  std::vector<HostPath> mounts;
  // Debian's and Alpine's linkers search the first, and Red Hat's the second.
  for (const fs::path folder : {"/usr/lib", "/usr/lib64"}) {
    for (const fs::path& name : names)
      mounts.push_back({path_on_host(host, libraries / name), folder / name});
  }
  for (fs::path above = libraries; above != host.root && above.has_relative_path();) {
    above = above.parent_path();
    if (!fs::is_regular_file(above / "bin/nvidia-smi", ignored)) continue;
    mounts.push_back({path_on_host(host, above / "bin/nvidia-smi"), "/usr/bin/nvidia-smi"});
    break;
  }
  return mounts;
}

std::vector<HostPath> gke_folders(const HostPaths& host, const fs::path& driver_dir) {
  const auto has = [&](const char* folder) {
    std::error_code ignored;
    return fs::is_directory(driver_dir / folder, ignored) ||
           fs::is_directory(host.root / driver_dir.relative_path() / folder, ignored);
  };
  if (driver_dir.empty() || !has("lib64")) return {};
  std::vector<HostPath> mounts{{driver_dir, "/usr/local/nvidia"}};
  if (has("vulkan/icd.d")) mounts.push_back({driver_dir / "vulkan/icd.d", "/etc/vulkan/icd.d"});
  return mounts;
}

void load_uvm(const fs::path& driver_root) {
  constexpr const char* kHelper = "usr/bin/nvidia-modprobe";
  if (std::error_code ignored; !fs::exists(driver_root / kHelper, ignored)) return;
  std::array<std::string, 5> words{"/usr/sbin/chroot", driver_root, fs::path("/") / kHelper, "-u",
                                   "-c=0"};
  std::array<char*, words.size() + 1> arguments{};
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  pid_t child = 0;
  if (posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0)
    waitpid(child, nullptr, 0);
}

}  // namespace cellshare::agent
