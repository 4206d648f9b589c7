#pragma once

#include "annotations/gpu_resources.hpp"
#include "scheduler/model/resources.hpp"

namespace cellshare {

// Init containers first.
std::vector<JsonView> all_containers(JsonView pod);

// Of a Kubernetes ResourceList.
Resources read_resources(JsonView list);

// What kube-scheduler counts for a pod with this spec.
Resources pod_resources(JsonView spec);
// Of all its containers.
GpuResources pod_gpu_resources(JsonView pod);

}  // namespace cellshare
