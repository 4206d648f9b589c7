#pragma once

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// Evicts the pods that were found idle. A gang stays while any member uses a GPU, since the others
// may be waiting for that one.
void evict_idle(Cycle& cycle);

}  // namespace cellshare
