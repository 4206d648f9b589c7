#pragma once

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// Gives free room to the waiting jobs in order. The room is kept first, and the pods then called.
// Unless `thorough`, it returns at once if no room has been freed and no job has changed.
void allocate(Cycle& cycle, bool thorough);

// Commits a unit's places in free room, and has its pods called.
void offer(Cycle& cycle, Statement& statement, const Unit& unit, NodeSet domain);

}  // namespace cellshare
