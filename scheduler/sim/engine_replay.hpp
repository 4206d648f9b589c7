#pragma once

#include <span>

#include "scheduler/sim/replay.hpp"

namespace cellshare::sim {

// A replay through the server's engine. With times the pods wait
// in its queue, in its order and behind its reservations.
Outcome replay_on_engine(Rules rules, std::span<const TraceNode> nodes,
                         std::span<const TracePod> pods, Times times, const Progress& progress);

}  // namespace cellshare::sim
