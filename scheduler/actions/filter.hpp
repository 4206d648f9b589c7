#pragma once

#include <span>
#include <vector>

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// Positions in the list of candidates that go on; if there are none, a cause for each candidate.
struct Shortlist {
  std::vector<std::size_t> kept;
  std::vector<Cause> causes;
};

// Holds the pod's best place among the nodes that kube-scheduler has passed. Safe to repeat.
Shortlist filter(Cycle& cycle, PendingPod& pod, std::span<const NodeId> candidates);

// 0 to 10 for each candidate.
std::vector<int> prioritize(Cycle& cycle, const Pod& pod, std::span<const NodeId> candidates);

}  // namespace cellshare
