#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "annotations/allocation.hpp"

namespace cellshare::agent {

struct ContainerSpec {
  std::string name;
  bool ordinary_init = false;  // it ends before the next begins
  std::int64_t slots = 0;
};

// How many devices of one of the vendor's resources a pod takes.
struct VendorAsk {
  std::int64_t most = 0;
  std::int64_t lasting = 0;  // once its ordinary init containers have ended
};

// Whose GPUs a pod hands out, as another device plugin or DRA driver.
enum class GpuPlugin : std::uint8_t { kNone, kNvidia, kAmd };

// A pod on this node that has not finished.
struct NodePod {
  std::string uid;
  std::string space;  // its namespace
  std::string name;
  std::map<std::string, std::string> containers;  // names by runtime id, without "containerd://"
  std::optional<Allocation> allocation;           // only if it names this pod and this node
  std::vector<ContainerSpec> specs;               // init containers first
  bool terminating = false;
  GpuPlugin gpu_plugin = GpuPlugin::kNone;
  bool admitted = false;                         // by kubelet, as far as its status shows
  std::map<std::string, VendorAsk> vendor_asks;  // by resource
  std::string workload;                          // "Deployment/web", or "Pod/NAME" for a bare pod
  bool running = false;                          // none of its containers waits to start

  bool is_ordinary_init(const std::string& container) const {
    const auto spec = std::ranges::find(specs, container, &ContainerSpec::name);
    return spec != specs.end() && spec->ordinary_init;
  }
};

// A device that kubelet has given to a container, from the pod-resources API.
struct DeviceHolder {
  std::string space;
  std::string pod;
  std::string container;
  std::string resource;  // "nvidia.com/gpu", "sharedgpu/slot"
  std::string device_id;
};

}  // namespace cellshare::agent
