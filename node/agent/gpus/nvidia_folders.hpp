#pragma once

#include "node/agent/gpus/gpus.hpp"

// Where NVIDIA's driver is installed on the platforms that we know.
namespace cellshare::agent {

// To search in order. The empty path is the dynamic linker's own search.
std::vector<std::filesystem::path> nvml_folders(const HostPaths& paths);

// The root file system of the driver whose libraries are in that folder.
std::filesystem::path driver_root(const HostPaths& paths, const std::filesystem::path& libraries);
// Its device files.
std::filesystem::path driver_dev(const HostPaths& paths, const std::filesystem::path& libraries);

}  // namespace cellshare::agent
