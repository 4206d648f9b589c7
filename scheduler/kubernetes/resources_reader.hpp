#pragma once

#include "base/json.hpp"
#include "scheduler/model/resources.hpp"

namespace cellshare {

// These two take a Kubernetes ResourceList.
Resources read_resources(JsonView list);
bool has_vendor_gpus(JsonView list);

// What kube-scheduler counts for a pod with this spec.
Resources pod_resources(JsonView spec);
bool asks_vendor_for_gpus(JsonView spec);

}  // namespace cellshare
