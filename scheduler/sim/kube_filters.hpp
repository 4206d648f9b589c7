#pragma once

#include <set>

#include "scheduler/sim/api_server.hpp"

namespace cellshare::sim {

using PodSet = std::set<const SimPod*>;

// Whether kube-scheduler's own filters pass the pod on the node, if those pods were gone. It keeps
// its own books, apart from the engine's.
bool passes_filters(const ApiServer& api, const SimPod& pod, const SimNode& node,
                    const PodSet& gone = {});

}  // namespace cellshare::sim
