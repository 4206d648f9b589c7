#pragma once

#include <span>

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// kube-scheduler retries refused pods in an order of its own, or not at all. So a pod is called:
// to take the room that it has been given, or to learn whether it could use some.

// Whether kube-scheduler's verdict on any of them might let it use more nodes.
bool needs_verdict(const Cycle& cycle, const Unit& unit);
bool may_ask(const PendingPod& pod);

// Asks about each of these whose place lacks the evidence. False if it asked about none.
bool ask_about(Cycle& cycle, std::span<const Statement::Seat> seats, Evidence evidence);

// kube-scheduler has tried the pod, and passed these nodes.
void hear_verdict(State& state, PendingPod& pod, Verdict verdict);
// It didn't come. Nothing is kept for it until it has.
void note_miss(State& state, PendingPod& pod, Time now);

// Sends the calls, in order and at a limited rate, and notes those that went unanswered.
void call_pods(Cycle& cycle);

}  // namespace cellshare
