#pragma once

#include <optional>
#include <vector>

#include "scheduler/placement/place_job.hpp"

namespace cellshare {

// Who may start.

// What keeps a job with waiting pods from starting, whatever room there is.
std::optional<Reason> start_obstacle(const State& state, const Job& job);

// A job's waiting pods that have no room yet: all of them as one unit while it is more than one
// short of its minimum, and otherwise each by itself.
std::vector<Unit> units_of(const State& state, Job& job);

}  // namespace cellshare
