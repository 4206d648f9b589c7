#include "scheduler/actions/call.hpp"

#include <algorithm>

namespace cellshare {
namespace {

using Call = PendingPod::Call;
using std::chrono::seconds;

constexpr int kCallsPerTick = 20;
constexpr int kSeatCallsPerTick = 200;  // the first member waits in bind for the last
constexpr int kEventsPerTick = 5;
constexpr auto kTimeToCome = seconds(12);  // kube-scheduler backs off for up to 10 s

bool gains(const Verdict& before, const Verdict& after, bool by_passes) {
  for (std::size_t id = 0; id < after.passed.size(); ++id) {
    const bool known = id < before.passed.size();
    if (known && before.rejected[id] && !after.rejected[id]) return true;
    if (by_passes && after.passed[id] && !(known && before.passed[id])) return true;
  }
  return by_passes &&
         (before.revision != after.revision || before.unless_gone != after.unless_gone);
}

class Caller {
 public:
  explicit Caller(Cycle& cycle) : cycle_(cycle) {}

  void tend(PendingPod& pod) {
    if (pod.next_call != Time{} && cycle_.due(pod.next_call)) {
      pod.next_call = {};
      cycle_.state.mark_dirty(*pod.job);
      cycle_.state.note_change();
    }
    if (pod.call == Call::kNone) return park(pod);
    const Phase phase = cycle_.state.phase(pod.pod.ref.uid);
    if (pod.call == Call::kWanted) return send(pod, phase == Phase::kSeated ? seat_calls_ : calls_);
    // A gang's seats end together.
    if (phase == Phase::kSeated || !cycle_.due(pod.call_deadline)) return;
    note_miss(cycle_.state, pod, cycle_.now);
    if (phase == Phase::kOffered) cycle_.state.release(pod.pod.ref.uid);
  }

 private:
  bool spend(int& budget) {
    if (budget == 0) cycle_.postpone();
    return budget > 0 && budget-- > 0;
  }

  void send(PendingPod& pod, int& budget) {
    // One that has never been refused is on its way.
    if (pod.pod.refused || pod.pod.gated) {
      if (!cycle_.due(pod.job->call_after) || !spend(budget)) return;
      cycle_.effects.emplace_back(effect::Call{pod.pod.ref, pod.pod.gated});
    }
    pod.call = Call::kSent;
    pod.call_deadline = cycle_.now + kTimeToCome;
    cycle_.due(pod.call_deadline);
  }

  void park(PendingPod& pod) {
    if (!pod.pod.gated || pod.told_why || !spend(events_)) return;
    pod.told_why = true;
    cycle_.effects.emplace_back(effect::Park{pod.pod.ref});
  }

  Cycle& cycle_;
  int calls_ = kCallsPerTick;
  int seat_calls_ = kSeatCallsPerTick;
  int events_ = kEventsPerTick;
};

}  // namespace

bool needs_verdict(const Cycle& cycle, const Unit& unit) {
  return std::ranges::any_of(unit.members, [&](const PendingPod* each) {
    return Feasibility(cycle.state.ledger(), *each, Evidence::kNone, cycle.now).needs_verdict();
  });
}

bool may_ask(const PendingPod& pod) {
  return pod.call == Call::kNone && pod.next_call == Time{} && (pod.pod.refused || pod.pod.gated);
}

bool ask_about(Cycle& cycle, std::span<const Statement::Seat> seats, Evidence evidence) {
  bool asked = false;
  for (const auto& [pod, placement] : seats) {
    const Feasibility feasibility(cycle.state.ledger(), *pod, evidence, cycle.now);
    if (!may_ask(*pod) || !feasibility.obstacle(placement.node)) continue;
    pod->call = Call::kWanted;
    asked = true;
  }
  return asked;
}

void hear_verdict(State& state, PendingPod& pod, Verdict verdict) {
  const Feasibility before(state.ledger(), pod, Evidence::kNone, verdict.given);
  const bool awaited = before.needs_verdict() && (pod.call != Call::kNone || !pod.verdict);
  if (awaited || (pod.verdict && gains(*pod.verdict, verdict, before.needs_verdict()))) {
    state.mark_dirty(*pod.job);
    pod.job->preempting.until = pod.job->reserving.until = {};
  }
  pod.misses = 0;
  pod.next_call = {};
  if (state.phase(pod.pod.ref.uid) < Phase::kOffered) pod.call = Call::kNone;
  state.set_verdict(pod, std::move(verdict));
}

// No filter call comes for a pod that kube-scheduler's own filters refuse everywhere.
void note_miss(State& state, PendingPod& pod, Time now) {
  pod.call = Call::kNone;
  pod.next_call = now + seconds(4 << std::min(pod.misses++, 6));
  state.set_verdict(pod, std::nullopt);
}

void call_pods(Cycle& cycle) {
  Caller caller(cycle);
  std::vector<PendingPod*> pods;
  for (const Job* job : cycle.state.queue()) {
    pods.clear();
    for (const auto& [turn, pod] : job->waiting) pods.push_back(pod);
    for (PendingPod* pod : pods) caller.tend(*pod);
  }
}

}  // namespace cellshare
