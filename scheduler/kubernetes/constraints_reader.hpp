#pragma once

#include <optional>
#include <vector>

#include "base/json.hpp"
#include "scheduler/model/constraints.hpp"

namespace cellshare {

// Of a LabelSelector. An empty one matches everything, and an absent one nothing.
std::optional<Selector> read_selector(JsonView selector);

Constraints read_constraints(JsonView pod);
// The parts of that which bear on other pods once it is bound.
std::vector<HostPort> read_host_ports(JsonView pod);
std::vector<PodTerm> read_anti_affinity(JsonView pod);

// Soft ones, which only kube-scheduler's scoring honours.
bool has_preferences(JsonView pod);

}  // namespace cellshare
