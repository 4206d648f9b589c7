#pragma once

#include <span>

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// Members that must start together are seated in one step, by allocate. kube-scheduler then brings
// them one at a time, and none is bound until all wait in bind.

// Holds the member's seat, or another that is among the candidates. If there is none, the gang
// gives up all its seats, unless a spread may allow this one once other members have come.
bool take_seat(Cycle& cycle, PendingPod& pod, std::span<const NodeId> candidates);

void unseat(State& state, Job& job);

// Ends the seats that have timed out or have become too few.
void tend_seats(Cycle& cycle, Job& job);

}  // namespace cellshare
