#pragma once

// What would make a request fit. Each suggestion is tried on the ledger first.

#include <string>
#include <vector>

#include "scheduler/state/trial.hpp"

namespace cellshare {

// Smaller or looser requests that fit on one of these nodes now.
std::vector<std::string> smaller_requests(const Ledger& ledger, const Pod& pod,
                                          const NodeSet& nodes);

// Pods on the node whose end would make room, none of them needless. Empty if no pods' end would.
std::vector<std::string> pods_in_the_way(Trial& trial, const Pod& pod, NodeId id);

}  // namespace cellshare
