#pragma once

#include "base/json.hpp"
#include "scheduler/model/resources.hpp"

namespace cellshare {

// Init containers first.
std::vector<JsonView> all_containers(JsonView pod);

// These two take a Kubernetes ResourceList.
Resources read_resources(JsonView list);

// The name of a resource of each kind that it has any of.
struct GpuResources {
  std::string_view vendor;  // whole GPUs, from NVIDIA's or AMD's own plugin
  std::string_view mig;
  std::string_view other;  // from another system that shares GPUs

  // With these, a pod may be on any of the node's GPUs.
  bool unplaced() const { return !vendor.empty() || !other.empty(); }
  bool any() const { return unplaced() || !mig.empty(); }
};
GpuResources gpu_resources(JsonView list);

// What kube-scheduler counts for a pod with this spec.
Resources pod_resources(JsonView spec);
// Of all its containers.
GpuResources pod_gpu_resources(JsonView pod);

}  // namespace cellshare
