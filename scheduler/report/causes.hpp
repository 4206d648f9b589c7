#pragma once

// The causes of a wait that lie with no one node, in words.

#include "scheduler/engine/sidelines.hpp"
#include "scheduler/state/job.hpp"

namespace cellshare {

namespace wait_reason {
// Beside the names of Cause.
inline constexpr const char* kBudget = "disruption_budget";
inline constexpr const char* kPreempting = "preempting";
inline constexpr const char* kItsTurn = "its_turn";
}  // namespace wait_reason

// Begins a cause that is no more than the nearest miss.
inline constexpr std::string_view kFitsNowhere = "no node can take it, and the nearest miss is";

// For a pod that has an invalid request or a diversion.
Diagnosis diagnose_unqueued(const Pod& pod, const Diversion& diversion);

// `roomy` nodes have room for the pod by itself.
Diagnosis diagnose_job(const Reason& reason, const Gang& gang, int minimum, std::int64_t roomy);

// `where` the room is, and `kept` the bookings that keep it. Either may be unknown.
Diagnosis diagnose_kept_room(const std::string& where, const Bookings& kept);

// Whether the server said that it keeps the pod waiting for more than a plain lack of room.
bool is_held_back(const Diagnosis& told);
// Whether what the server said goes before what a copy of the cluster shows.
bool knows_better(const Diagnosis& told, const Diagnosis& seen);

// As an event's message.
std::string in_one_text(const Diagnosis& diagnosis);

}  // namespace cellshare
