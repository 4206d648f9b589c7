#pragma once

#include <set>
#include <span>
#include <string>

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// Evicts pods of a lower priority for the jobs that then fit, and keeps the room for them.
void preempt(Cycle& cycle);

// The victims that were not evicted stay, unless others of their gang have gone.
void end_preemption(Cycle& cycle, const effect::Preempt& preemption, std::size_t evicted,
                    const std::set<std::string>& protected_uids);

// Keeps the room that a leader recorded for the pod. Review drops what no longer holds.
bool restore_room(Cycle& cycle, PendingPod& pod, const Allocation& record, Phase phase);
// That for each pod that an earlier leader was clearing room for.
void restore_reservations(Cycle& cycle);

}  // namespace cellshare
