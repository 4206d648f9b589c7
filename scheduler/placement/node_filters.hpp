#pragma once

#include <optional>

#include "scheduler/state/node.hpp"

namespace cellshare {

// Those of kube-scheduler's filters that need only the pod and the node.

// The pod's nodeSelector and node affinity.
std::optional<Reason> selector_obstacle(const Constraints& pod, const NodeSpec& node);
// Cordons and taints.
std::optional<Reason> taint_obstacle(const Constraints& pod, const NodeSpec& node);
// Both of those.
std::optional<Reason> spec_obstacle(const Constraints& pod, const NodeSpec& node);

bool ports_conflict(const Constraints& pod, const Booking& other);
// Resources and host ports, as kube-scheduler sees them: without the room that we keep.
std::optional<Reason> host_obstacle(const Pod& pod, const Node& node);
// The same, counting that room.
bool has_host_room(const Pod& pod, const Node& node);

}  // namespace cellshare
