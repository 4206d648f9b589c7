#pragma once

#include "node/agent/gpus/gpus.hpp"
#include "node/agent/kubelet/device_plugin.hpp"

// NVIDIA's driver as plain mounts, for a node where no toolkit supplies it.
namespace cellshare::agent {

// The libraries for computing and video in `libraries`, and nvidia-smi. They go where every image's
// linker looks, since the image's own library path can only be replaced, and not added to. Empty if
// CUDA's is not among them.
std::vector<HostPath> driver_files(const HostPaths& host, const std::filesystem::path& libraries);

// GKE's whole folder, where its own plugin mounts it. Empty unless it has lib64.
std::vector<HostPath> gke_folders(const HostPaths& host, const std::filesystem::path& driver_dir);

// Has the driver's own helper load the module behind /dev/nvidia-uvm, as its first CUDA program
// would.
void load_uvm(const std::filesystem::path& driver_root);

}  // namespace cellshare::agent
