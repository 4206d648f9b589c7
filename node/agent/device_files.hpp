#pragma once

#include <filesystem>
#include <set>

#include "node/agent/hardware.hpp"
#include "node/agent/node_pod.hpp"

namespace cellshare::agent {

// Below /dev.
using DeviceFiles = std::set<std::filesystem::path>;

// Those of some of the pod's grants. Throws InputError if one names an absent GPU.
DeviceFiles device_files_for(const NodePod& pod, const std::vector<GpuGrant>& grants,
                             const Hardware& hardware);

// Makes the folder hold copies of exactly these device files of `dev`. Throws if it cannot.
void copy_device_files(const DeviceFiles& files, const std::filesystem::path& dev,
                       const std::filesystem::path& folder);

}  // namespace cellshare::agent
