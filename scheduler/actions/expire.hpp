#pragma once

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// Between filter and bind, and between a Binding's reply and the watch.
inline constexpr auto kHoldTime = std::chrono::seconds(30);

// Ends the phases that have timed out, and has the pods read that the watch should have shown.
void expire(Cycle& cycle);

// Drops all that is not yet a Binding, when another replica may have been placing pods.
void drop_holds(State& state);

}  // namespace cellshare
