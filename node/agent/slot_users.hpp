#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "node/agent/node_pod.hpp"

namespace cellshare::agent {

// Kubelet passes an ordinary init container's slot on to the next container that asks for one, and
// lists only the last, the `holder`. This gives the grants of each of them, in order. They have no
// name where the pod's containers share its GPUs, and no GPUs for a container that booked none.
//
// `served` is how many containers kubelet allocated the slot for, if that is known. Throws
// InputError if the pod has no allocation, or its containers cannot be told apart.
std::vector<ContainerGrants> slot_users(const NodePod& pod, const std::string& holder,
                                        std::optional<std::size_t> served);

}  // namespace cellshare::agent
