#pragma once

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// Evicts movable pods so that the unit starts, and keeps room for the replacement of each. False,
// with nothing changed, if that cannot be done.
bool move_for(Cycle& cycle, const Unit& unit, int priority);

// Gives a new pod the room that is kept for it, if it replaces one that was moved.
void inherit_room(State& state, PendingPod& pod, Time now);

// Keeps that room while the moved pod ends, and gives it up if the pod stays after all.
void tend_moves(Cycle& cycle);

}  // namespace cellshare
