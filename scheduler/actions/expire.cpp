#include "scheduler/actions/expire.hpp"

#include "scheduler/policy/starvation.hpp"

namespace cellshare {
namespace {

template <typename Test>
Bookings unsettled_where(const State& state, Test test) {
  Bookings found;
  for (const auto& [uid, booking] : state.unsettled()) {
    if (test(*booking)) found.push_back(booking);
  }
  return found;
}

// While the room that a job waits for is coming free, it need not look elsewhere.
void renew_reservations(Cycle& cycle) {
  State& state = cycle.state;
  const auto has_ended = [&](const std::string& uid) { return !is_bound(state.phase(uid)); };
  const auto is_due = [&](const Booking& each) {
    return each.phase == Phase::kReserved && cycle.now >= each.deadline;
  };
  for (const Booking* booking : unsettled_where(state, is_due)) {
    Job& job = *booking->job;
    if (!is_due(*booking) || std::erase_if(job.outlasting, has_ended) == 0) continue;
    const Time deadline = cycle.now + reservation_time(job, cycle.rules);
    ++job.reservations_made;
    for (const Booking* each : job.in(Phase::kReserved, Phase::kReserved))
      state.set_phase(*each, Phase::kReserved, deadline);
  }
}

}  // namespace

void expire(Cycle& cycle) {
  renew_reservations(cycle);
  State& state = cycle.state;
  const auto is_due = [&](const Booking& each) { return cycle.due(each.deadline); };
  for (const Booking* booking : unsettled_where(state, is_due)) {
    if (booking->phase == Phase::kAssumed) {
      cycle.effects.emplace_back(effect::Reread{booking->ref()});
      state.set_phase(*booking, Phase::kAssumed, cycle.now + kHoldTime);
    } else {
      state.release(*booking->uid);
    }
  }
  for (auto& [uid, pod] : state.pending_pods()) {
    if (!cycle.due(pod.reread_at)) continue;
    cycle.effects.emplace_back(effect::Reread{pod.pod.ref});
    pod.reread_at = cycle.now + kHoldTime;
    cycle.due(pod.reread_at);
  }
}

void drop_holds(State& state) {
  for (const auto& [name, gang] : state.gangs()) {
    gang->seated = false;
    gang->partial_since.reset();
  }
  const auto is_ours = [](const Booking& each) {
    return !is_committed(each.phase) || each.phase == Phase::kVictim;
  };
  for (const Booking* booking : unsettled_where(state, is_ours)) {
    if (booking->phase == Phase::kVictim) {
      state.set_phase(*booking, Phase::kBound);
    } else {
      state.release(*booking->uid);
    }
  }
  for (auto& [uid, pod] : state.pending_pods()) {
    pod.call = PendingPod::Call::kNone;
    if (pod.job != nullptr) state.mark_dirty(*pod.job);
  }
  state.quota_turns.clear();
  state.moves.clear();
  state.idle_pods.clear();
}

}  // namespace cellshare
