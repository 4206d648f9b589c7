#pragma once

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// Gives up what is kept for a job as soon as it is known to be in vain.
void review(Cycle& cycle);

// Tidies the pods that no job speaks for: it removes the records of reservations that have been
// given up, and lets an invalid pod past our gate, so that filter can say what is wrong.
void tidy_pods(Cycle& cycle);

}  // namespace cellshare
