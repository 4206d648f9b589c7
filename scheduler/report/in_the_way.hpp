#pragma once

#include <span>
#include <string>
#include <vector>

#include "scheduler/engine/inquiry.hpp"

namespace cellshare {

// Which pods a waiting one waits for. Each gives few, and none if their end would not be enough.

// Those on the node that must end for the pod to fit there.
std::vector<std::string> pods_in_the_way(Inquiry& inquiry, const Pod& pod, NodeId id);

// Those that must end for the inquiry's gang to start, from as few of the first nodes as will do.
std::vector<std::string> pods_in_gangs_way(Inquiry& inquiry, const Job& gang,
                                           std::span<const NodeId> nodes);

}  // namespace cellshare
