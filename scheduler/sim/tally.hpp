#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "scheduler/sim/report.hpp"

namespace cellshare::sim {

// What became of some pods, in a replay with times.
struct Tally {
  std::int64_t pods = 0;
  std::vector<std::int64_t> waits;  // sorted; of those that started, with any after an eviction
  std::int64_t moved = 0;
  std::int64_t evicted = 0;  // for any other reason
  // From the first arrival to the last. After that the queue only drains, and says nothing of
  // shares.
  double gpu_seconds = 0;

  std::optional<double> mean_wait() const;
};

using GroupOf = std::function<std::string(const TracePod&)>;

// By the name that `group_of` gives each pod.
std::map<std::string, Tally> tally(const Comparison& comparison, const Outcome& outcome,
                                   const GroupOf& group_of);

}  // namespace cellshare::sim
