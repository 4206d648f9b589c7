#pragma once

#include <filesystem>
#include <optional>

namespace cellshare::agent {

// What the node's container runtime says of itself.
struct ContainerRuntime {
  bool is_crio = false;
  bool has_cdi = false;     // and reads specs from /var/run/cdi
  bool has_nvidia = false;  // NVIDIA's runtime, for some RuntimeClass
  bool nvidia_is_default = false;

  bool operator==(const ContainerRuntime&) const = default;
};

// Asks at that socket, or if it is empty at the usual ones below `root`. Nothing if none answers.
std::optional<ContainerRuntime> ask_runtime(const std::filesystem::path& root,
                                            const std::filesystem::path& socket);

}  // namespace cellshare::agent
