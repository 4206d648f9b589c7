#pragma once

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// Warns or evicts the pods whose GPU has failed, and those that keep a driver from being upgraded.
void evacuate(Cycle& cycle);

}  // namespace cellshare
