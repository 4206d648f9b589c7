#pragma once

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// A gang after its Bindings: it starts, loses members, or is broken up.

// Releases a bound pod. If its gang then lacks it, its place is kept for a while.
void lose_member(State& state, const Booking& member, Time now);

// One member has been preempted, so the rest must go too.
void break_gang(State& state, const Booking& member, std::int64_t below);

// Marks a gang that has started, and evicts one that is broken or was left partly bound.
void tend_gang(Cycle& cycle, Job& job);

}  // namespace cellshare
