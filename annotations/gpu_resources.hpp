#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/json.hpp"

// Other device plugins' names for GPUs.
namespace cellshare {

inline constexpr std::string_view kNvidiaGpu = "nvidia.com/gpu";
inline constexpr std::string_view kAmdGpu = "amd.com/gpu";
inline constexpr std::string_view kMigPrefix = "nvidia.com/mig-";

// Those that our agent can advertise in the vendor's place.
inline bool is_vendor_resource(std::string_view name) {
  return name == kNvidiaGpu || name == kAmdGpu || name.starts_with(kMigPrefix);
}

// By any plugin but ours.
bool is_gpu_resource(std::string_view name);

// As under NVIDIA's strategy `single`, and on GKE. `label` gives a node label's value, or "".
bool offers_instances_as_gpus(const std::function<std::string_view(std::string_view)>& label);
std::string mig_resource(std::string_view profile, bool as_gpus);

// The name of a resource of each kind that there is any of.
struct GpuResources {
  std::string_view vendor;  // whole GPUs, under NVIDIA's or AMD's own names
  std::string_view mig;
  std::string_view other;  // from another system that shares GPUs

  void add(std::string_view name);
  // From a Kubernetes ResourceList, but for the names in `except`.
  void add(JsonView list, std::span<const std::string> except = {});
  // With these, a pod may be on any of the node's GPUs.
  bool unplaced() const { return !vendor.empty() || !other.empty(); }
  bool any() const { return unplaced() || !mig.empty(); }
};

GpuResources gpu_resources(JsonView list, std::span<const std::string> except = {});

}  // namespace cellshare
