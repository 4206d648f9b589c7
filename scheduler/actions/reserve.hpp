#pragma once

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// Keeps later pods from overtaking a job that has waited too long: off the room that is nearest to
// being free, or off the quota that it lacks.
void reserve(Cycle& cycle);

}  // namespace cellshare
