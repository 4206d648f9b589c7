#include "scheduler/actions/expire.hpp"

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

}  // namespace

void expire(Cycle& cycle) {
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
