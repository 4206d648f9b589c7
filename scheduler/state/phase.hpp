#pragma once

#include <cstdint>

namespace cellshare {

// Where a pod stands. It is stored once, in the pod's booking; a pod with none is waiting.
//
//   Waiting ─► Reserved ──► Offered ─filter─► Held ─bind─► Ready ─► Binding ─► Assumed ─► Bound
//              Nominated    Seated                         gangs                          Victim
//                                                                                         Broken
//                                                                                    Terminating
//
// A pod may skip any phase before Held, and falls back to Waiting from any before Assumed. A
// Binding may land at any time until the API server has said otherwise, so that phase never times
// out. Only the watch, which gives events in order, makes a pod Bound.
enum class Phase : std::uint8_t {
  kWaiting,
  kVacant,     // no pod: the place of a gang's lost member
  kReserved,   // has waited long, and later pods stay off this room until it is free
  kNominated,  // the pods in this room are being evicted for it
  kOffered,    // the room is free, and kube-scheduler is being prompted to try the pod
  kSeated,     // likewise for members that must start together, which yield to nobody
  kHeld,       // passed filter
  kReady,      // waits in bind for the rest of its gang
  kBinding,
  kAssumed,  // a reply said that it is bound
  kBound,
  kBroken,  // must follow the rest of its gang, which is being evicted
  kVictim,  // of a preemption that is being carried out
  kTerminating,
};

inline constexpr int kPhases = static_cast<int>(Phase::kTerminating) + 1;

// Counts only against jobs that are later in the queue, and never becomes a Binding unchecked.
inline bool is_reservation(Phase phase) {
  return phase >= Phase::kVacant && phase <= Phase::kOffered;
}

// kube-scheduler doesn't know of it, and would give its CPU and memory away.
inline bool is_kept(Phase phase) {
  return phase >= Phase::kVacant && phase <= Phase::kSeated;
}

// Bound, or may be. Such a pod cannot be filtered or bound again.
inline bool is_committed(Phase phase) {
  return phase >= Phase::kBinding;
}

inline bool is_bound(Phase phase) {
  return phase >= Phase::kBound;
}

}  // namespace cellshare
