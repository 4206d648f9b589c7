#pragma once

#include "scheduler/actions/cycle.hpp"
#include "scheduler/engine/events.hpp"

namespace cellshare {

// Brings the state up to date with what is seen of pods.

// Adds a pod that is not committed, or updates it. What was kept for another request is given up.
PendingPod& take_pending(State& state, Pod pod, Time now);

void take(Cycle& cycle, event::PodPending event);
void take(Cycle& cycle, const event::PodWithdrawn& event);
void take(Cycle& cycle, event::PodBound event);
void take(Cycle& cycle, const event::PodSucceeded& event);
void take(Cycle& cycle, const event::PodGone& event);
void take(Cycle& cycle, const event::PodStillUnbound& event);
void take(Cycle& cycle, const event::BindSucceeded& event);
void take(Cycle& cycle, const event::BindFailed& event);
void take(Cycle& cycle, const event::BindAbandoned& event);

}  // namespace cellshare
