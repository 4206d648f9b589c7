#pragma once

#include <functional>

#include "scheduler/sim/packer.hpp"

namespace cellshare::sim {

// The cluster just after a pod has come or gone.
struct Moment {
  std::int64_t time = 0;
  std::int64_t asked_milli = 0;  // by the pods so far, less those that have left
  std::int64_t allocated_milli = 0;
};

struct Outcome {
  std::string policy;
  std::vector<std::optional<Spot>> spots;  // by pod
  std::vector<Moment> history;
};

// Told how many pods have been offered.
using Progress = std::function<void(std::size_t)>;

// The server's policies, then the baselines.
std::vector<std::string> policy_names();
// The name as policy_names() spells it.
std::optional<std::string> parse_policy_name(std::string_view typed);

// Without times, it offers each pod once. None leaves, and one that fits nowhere is dropped.
// With times, pods are sorted by creation, wait until they are placed, and then run for as long as
// they lived in the trace. Only FGD looks at `workload`.
Outcome replay(const std::string& policy, std::span<const TraceNode> nodes,
               std::span<const TracePod> pods, std::span<const TracePod> workload, Times times,
               const Progress& progress);

}  // namespace cellshare::sim
