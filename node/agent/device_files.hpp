#pragma once

#include <filesystem>
#include <set>

#include "node/agent/hardware.hpp"

namespace cellshare::agent {

// Below /dev.
using DeviceFiles = std::set<std::filesystem::path>;

// Throws InputError if a grant names an absent GPU.
DeviceFiles device_files_for(const std::vector<GpuGrant>& grants, const Hardware& hardware);

// Makes the folder hold copies of exactly these device files of `dev`. Throws if it cannot.
void copy_device_files(const DeviceFiles& files, const std::filesystem::path& dev,
                       const std::filesystem::path& folder);

}  // namespace cellshare::agent
