#include "scheduler/engine/intake.hpp"

#include "scheduler/actions/consolidate.hpp"
#include "scheduler/actions/expire.hpp"
#include "scheduler/actions/gang_life.hpp"
#include "scheduler/actions/seats.hpp"

namespace cellshare {
namespace {

// A pod that is still there this long after its deadline may never go.
constexpr auto kStuckAfter = std::chrono::seconds(30);

// Of a pod that is not committed. A gang's other seats are of no use without it.
void give_up_room(State& state, const std::string& uid) {
  const Booking* booking = state.ledger().booking(uid);
  if (booking == nullptr) return;
  unseat(state, *booking->job);
  state.release(uid);
}

void forget(State& state, const std::string& uid, Time now) {
  const Phase phase = state.phase(uid);
  if (!is_committed(phase)) give_up_room(state, uid);
  state.remove_pending(uid);
  state.release(uid, now);
}

// The API server has shown it too. A gang may have been waiting for that.
void confirm(State& state, PendingPod& pod) {
  if (std::exchange(pod.reread_at, kNever) == kNever || pod.job == nullptr || !pod.job->started)
    return;
  state.mark_dirty(*pod.job);
  state.note_change();
}

// What the watch cannot show of a pod that we know to be bound.
void carry_over(const Booking& known, Booking& booking) {
  booking.preempted = booking.preempted || known.preempted || known.phase == Phase::kVictim;
  if (booking.phase == Phase::kTerminating) {
    if (known.phase == Phase::kTerminating && known.deletion_seen)
      booking.deadline = std::min(booking.deadline, known.deadline);
  } else {
    booking.phase = known.phase;
    booking.deadline = known.deadline;
    if (known.phase == Phase::kVictim) booking.preempted = known.preempted;
  }
  // A running container keeps its devices, whatever is done to the pod's annotations.
  if (known.gpus.empty()) return;
  booking.gpus = known.gpus;
  booking.unreadable = false;
}

}  // namespace

PendingPod& take_pending(State& state, Pod pod, Time now) {
  const std::string uid = pod.ref.uid;
  const PendingPod* known = state.pending(uid);
  if (known == nullptr) {
    PendingPod& added = state.put(std::move(pod), now);
    inherit_room(state, added, now);
    return added;
  }
  const Pod& before = known->pod;
  if (before.gang != pod.gang || before.problem != pod.problem) {
    forget(state, uid, now);
    return state.put(std::move(pod), now);
  }
  const bool changed = before.request != pod.request || before.constraints != pod.constraints;
  const bool callable = (pod.refused && !before.refused) || before.gated != pod.gated;
  pod.refused = pod.refused || before.refused;
  if (changed) give_up_room(state, uid);
  PendingPod& kept = state.put(std::move(pod), now);
  if (kept.job == nullptr) return kept;
  if (changed) state.set_verdict(kept, std::nullopt);
  if (changed || (callable && kept.call == PendingPod::Call::kNone && !kept.verdict))
    state.mark_dirty(*kept.job);
  return kept;
}

void take(Cycle& cycle, event::PodPending event) {
  State& state = cycle.state;
  const Pod& pod = event.pod;
  if (is_committed(state.phase(pod.ref.uid))) return;
  const PendingPod* known = state.pending(pod.ref.uid);
  const bool waits =
      event.waits || pod.gated ||
      ((event.names_our_scheduler || known != nullptr) &&
       (!pod.gang.name.empty() || pod.reserved || (pod.refused && pod.request.wants_gpus())));
  // A lone pod comes to filter by itself, and most are bound at once.
  if (!waits && known == nullptr && pod.problem.empty()) return;
  // We took it to be on its way, and kube-scheduler has refused it by itself.
  const bool went_astray = known != nullptr && known->call == PendingPod::Call::kSent &&
                           pod.refused && !known->pod.refused && !known->pod.gated;
  PendingPod& kept = take_pending(state, std::move(event.pod), cycle.now);
  confirm(state, kept);
  if (waits) state.set_queued(kept);
  if (went_astray) kept.call = PendingPod::Call::kWanted;
  if (kept.job != nullptr && !kept.queued && state.phase(kept.pod.ref.uid) == Phase::kWaiting)
    state.remove_pending(kept.pod.ref.uid);
}

void take(Cycle& cycle, const event::PodWithdrawn& event) {
  if (!is_committed(cycle.state.phase(event.uid))) forget(cycle.state, event.uid, cycle.now);
}

void take(Cycle& cycle, event::PodBound event) {
  State& state = cycle.state;
  const Booking* known = state.ledger().booking(event.uid);
  const bool was_bound = known != nullptr && is_bound(known->phase);
  if (event.assumed && was_bound) return;
  Booking& booking = event.booking;
  booking.placed = known != nullptr ? known->placed : event.settled ? Time{} : cycle.now;
  booking.started = was_bound ? known->started : cycle.now - event.age;
  if (event.assumed) {
    booking.phase = Phase::kAssumed;
    booking.deadline = cycle.now + kHoldTime;
  } else if (event.grace_left) {
    booking.phase = Phase::kTerminating;
    booking.deadline = cycle.now + *event.grace_left + kStuckAfter;
    booking.deletion_seen = true;
  }
  // kube-scheduler takes no notice of gangs when it preempts.
  if (was_bound && booking.preempted && !known->preempted)
    break_gang(state, *known, std::int64_t{known->priority} + 1);
  if (was_bound) carry_over(*known, booking);
  booking.node = state.node_named(event.node);
  const int present = known != nullptr && known->job != nullptr ? known->job->present() : -1;
  const Booking& kept = state.book(event.uid, std::move(booking));
  if (kept.job != nullptr && kept.job->present() != present) state.mark_dirty(*kept.job);
}

void take(Cycle& cycle, const event::PodSucceeded& event) {
  State& state = cycle.state;
  if (!event.gang.name.empty()) state.add_succeeded(event.uid, event.gang, event.controller);
  forget(state, event.uid, cycle.now);
}

void take(Cycle& cycle, const event::PodGone& event) {
  State& state = cycle.state;
  state.remove_succeeded(event.uid);
  const Booking* booking = state.ledger().booking(event.uid);
  if (booking != nullptr && is_bound(booking->phase) && cycle.leading)
    return lose_member(state, *booking, cycle.now);
  forget(state, event.uid, cycle.now);
}

void take(Cycle& cycle, const event::PodStillUnbound& event) {
  State& state = cycle.state;
  // Only if the store was restored from a backup.
  if (state.phase(event.uid) == Phase::kAssumed) state.release(event.uid);
  if (PendingPod* pod = state.pending(event.uid)) confirm(state, *pod);
}

void take(Cycle& cycle, const event::BindSucceeded& event) {
  const Booking* booking = cycle.state.ledger().booking(event.uid);
  if (booking != nullptr && booking->phase == Phase::kBinding)  // unless the watch was first
    cycle.state.set_phase(*booking, Phase::kAssumed, cycle.now + kHoldTime);
}

void take(Cycle& cycle, const event::BindFailed& event) {
  if (cycle.state.phase(event.uid) == Phase::kBinding) cycle.state.release(event.uid);
}

void take(Cycle& cycle, const event::BindAbandoned& event) {
  const Booking* booking = cycle.state.ledger().booking(event.uid);
  if (booking != nullptr && booking->phase == Phase::kReady)
    cycle.state.set_phase(*booking, Phase::kSeated);
}

}  // namespace cellshare
