#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "annotations/inventory.hpp"
#include "topology/link_matrix.hpp"

namespace cellshare::agent {

// What a container needs for a MIG instance, beside its card's device files.
struct InstanceAccess {
  unsigned gpu_instance = 0;
  std::vector<std::filesystem::path> capabilities;  // below /dev

  bool operator==(const InstanceAccess&) const = default;
};

struct FoundGpu {
  GpuDevice device;
  // What a container needs to use it, below /dev: "nvidia3", "nvidiactl", "dri/renderD129", "kfd".
  std::vector<std::filesystem::path> device_files;
  std::string fault;                      // why it is unhealthy
  std::string pci_address;                // where the vendor's device plugin names a GPU by it
  std::vector<InstanceAccess> instances;  // in the order of the device's

  bool operator==(const FoundGpu&) const = default;
};

// What discovery found on this node.
struct Hardware {
  std::string driver;          // "NVIDIA 550.54.15", "amdgpu"; empty while there is none
  std::vector<FoundGpu> gpus;  // in index order
  LinkMatrix links{0};         // by index
  // Where the agent sees the device files, and NVIDIA's libraries.
  std::filesystem::path dev;
  std::filesystem::path libraries;

  bool is_nvidia() const { return driver.starts_with("NVIDIA"); }
  std::string driver_version() const { return driver.substr(driver.find(' ') + 1); }
  std::vector<GpuDevice> devices() const {
    std::vector<GpuDevice> all;
    all.reserve(gpus.size());
    for (const FoundGpu& gpu : gpus) all.push_back(gpu.device);
    return all;
  }
  bool operator==(const Hardware&) const = default;
};

}  // namespace cellshare::agent
