#pragma once

#include <functional>

#include "scheduler/actions/effects.hpp"
#include "scheduler/sim/packer.hpp"

namespace cellshare::sim {

// The cluster just after a pod has come or gone.
struct Moment {
  std::int64_t time = 0;
  std::int64_t asked_milli = 0;  // by the pods so far, less those that have left
  std::int64_t allocated_milli = 0;
};

// A time in which a pod ran, in the trace's seconds.
struct Run {
  std::size_t pod = 0;
  std::int64_t start = 0;
  std::optional<std::int64_t> end;
  std::optional<effect::Motive> evicted;
};

struct Outcome {
  std::string policy;
  std::vector<std::optional<Spot>> spots;  // by pod
  std::vector<Moment> history;
  std::vector<Run> runs;  // with times, in the order that they began
};

// Told how many pods have been offered.
using Progress = std::function<void(std::size_t)>;

// The server's policies, then the baselines.
std::vector<std::string> policy_names();
// The name as policy_names() spells it.
std::optional<std::string> parse_policy_name(std::string_view typed);

// Without times, it offers each pod once. None leaves, and one that fits nowhere is dropped.
// With times, pods are sorted by creation, wait until they are placed, and then run for as long as
// they lived in the trace. One that is evicted comes again for the rest of that time. Only FGD
// looks at `workload`, and only the server's policies at `rules`, priorities, gangs and what is
// movable.
Outcome replay(const std::string& policy, Rules rules, std::span<const TraceNode> nodes,
               std::span<const TracePod> pods, std::span<const TracePod> workload, Times times,
               const Progress& progress);

}  // namespace cellshare::sim
