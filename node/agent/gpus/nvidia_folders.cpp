#include "node/agent/gpus/nvidia_folders.hpp"

namespace cellshare::agent {
namespace {

// The GPU Operator's driver container.
constexpr std::string_view kOperatorRoot = "run/nvidia/driver";

}  // namespace

std::vector<std::filesystem::path> nvml_folders(const HostPaths& paths) {
  if (!paths.nvml_folders.empty()) return paths.nvml_folders;
  std::vector folders{paths.root / "home/kubernetes/bin/nvidia/lib64",
                      paths.root / "usr/local/nvidia/lib64"};
  for (const auto& root : {paths.root / kOperatorRoot, paths.root}) {
    // Debian's own links go through /etc/alternatives, which would lead out of the root.
    for (const char* folder :
         {"lib/x86_64-linux-gnu/nvidia/current", "lib/aarch64-linux-gnu/nvidia/current",
          "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu", "lib64", "lib", "local/glibc/usr/lib"})
      folders.push_back(root / "usr" / folder);
  }
  folders.emplace_back();
  return folders;
}

std::filesystem::path driver_root(const HostPaths& paths, const std::filesystem::path& libraries) {
  const auto container = paths.root / kOperatorRoot;
  return libraries.native().find(kOperatorRoot) != std::string::npos ? container : paths.root;
}

std::filesystem::path driver_dev(const HostPaths& paths, const std::filesystem::path& libraries) {
  const auto root = driver_root(paths, libraries);
  std::error_code ignored;
  const bool has_its_own = root != paths.root && exists(root / "dev/nvidiactl", ignored);
  return has_its_own ? root / "dev" : paths.dev;
}

}  // namespace cellshare::agent
