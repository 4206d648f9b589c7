#pragma once

#include <set>

#include "scheduler/actions/cycle.hpp"
#include "scheduler/model/placeholder.hpp"

namespace cellshare {

// What new nodes must bring for the jobs that wait only for room.
struct Shortage {
  std::vector<Placeholder> placeholders;
  std::set<NodeId> counted_on;  // whose free room has been taken off
};

// It changes nothing. `usual_resource` is for pods whose kind of node is not known.
Shortage find_shortage(Cycle& cycle, std::string_view usual_resource);

}  // namespace cellshare
