#include "scheduler/actions/seats.hpp"

#include <algorithm>

#include "scheduler/actions/call.hpp"

namespace cellshare {
namespace {

// kube-scheduler passes members in any order, which a spread may not allow for their own seats.
bool swap_seats(Cycle& cycle, PendingPod& pod, std::span<const NodeId> sorted_candidates) {
  State& state = cycle.state;
  const Ledger& ledger = state.ledger();
  for (const auto& [turn, other] : pod.job->waiting) {
    if (other == &pod || other->shape != pod.shape ||
        !std::ranges::binary_search(sorted_candidates, other->placement.node) ||
        state.phase(other->pod.ref.uid) != Phase::kSeated || !placement_stands(ledger, *other) ||
        other->pod.constraints.has_claims)
      continue;
    Statement statement(state);
    statement.place(pod, other->placement);
    statement.place(*other, pod.placement);
    statement.commit(Phase::kSeated, cycle.now);
    return true;
  }
  return false;
}

bool find_new_seat(Cycle& cycle, PendingPod& pod, NodeSet candidates) {
  const NodeSet& domain = pod.job->domain;
  if (pod.pod.request.wants_gpus() && !domain.empty())
    std::erase_if(candidates, [&](NodeId id) { return !std::ranges::binary_search(domain, id); });
  std::erase(candidates, Ledger::kUnknown);
  Search search = cycle.search(Evidence::kCandidate);
  search.nodes = candidates;
  const Unit unit{pod.job, {&pod}};
  Statement statement(cycle.state);
  set_aside_own(statement, unit);
  if (!place_before_later(statement, cycle.state, unit, search, Phase::kNominated)) return false;
  statement.commit(Phase::kSeated, cycle.now);
  return true;
}

// False if no other member is left to come first.
bool defer(Job& job, const PendingPod& pod) {
  job.deferred.insert(pod.pod.ref.uid);
  return std::ssize(job.deferred) < job.count(Phase::kSeated);
}

// The plan has the members with a spread first, since the others may count in it. On one node, a
// member with a claim goes first: if kube-scheduler refuses it everywhere, no call brings it back.
bool comes_too_soon(const State& state, const PendingPod& pod) {
  const Constraints& own = pod.pod.constraints;
  const auto goes_first = [&](const auto& each) {
    const PendingPod& other = *each.second;
    const auto counts_it = [&](const Spread& spread) {
      return spread.term.selects(pod.pod.ref.ns, pod.pod.labels);
    };
    return (own.spreads.empty() || (!own.has_claims && other.pod.constraints.has_claims &&
                                    other.placement.node == pod.placement.node)) &&
           std::ranges::any_of(other.pod.constraints.spreads, counts_it) &&
           state.phase(other.pod.ref.uid) == Phase::kSeated;
  };
  return pod.job->spreads && std::ranges::any_of(pod.job->waiting, goes_first);
}

}  // namespace

bool take_seat(Cycle& cycle, PendingPod& pod, std::span<const NodeId> candidates) {
  State& state = cycle.state;
  Job& job = *pod.job;
  const Booking* seat = state.ledger().booking(pod.pod.ref.uid);
  if (!job.seated || seat == nullptr) return false;
  if (comes_too_soon(state, pod) && defer(job, pod)) return false;
  const bool stands = placement_stands(state.ledger(), pod);
  if (!stands || std::ranges::find(candidates, seat->node) == candidates.end()) {
    NodeSet sorted(candidates.begin(), candidates.end());
    std::ranges::sort(sorted);
    if (!(stands && swap_seats(cycle, pod, sorted)) && !find_new_seat(cycle, pod, sorted)) {
      if (stands && !pod.pod.constraints.spreads.empty() && defer(job, pod)) return false;
      unseat(state, job);
      hear_verdict(state, pod, verdict_from(state.ledger(), pod, candidates, true, cycle.now));
      job.obstacle = Reason{Cause::kGangNoRoom};
      // In case what was learnt changes nothing.
      job.rest_until = cycle.now + std::chrono::milliseconds(500 << std::min(job.timeouts++, 7));
      return false;
    }
  }
  state.set_phase(*seat, Phase::kHeld);
  for (const std::string& uid : std::exchange(job.deferred, {})) {
    if (state.phase(uid) == Phase::kSeated) state.pending(uid)->call = PendingPod::Call::kWanted;
  }
  return true;
}

void unseat(State& state, Job& job) {
  if (!std::exchange(job.seated, false)) return;
  for (const Booking* seat : job.in(Phase::kSeated, Phase::kReady)) {
    state.pending(*seat->uid)->call = PendingPod::Call::kNone;
    state.release(*seat->uid);
  }
}

void tend_seats(Cycle& cycle, Job& job) {
  if (!job.seated) return;
  // A member that was bound when the plan was made may have gone since.
  if (job.count(Phase::kSeated, Phase::kReady) < job.needed()) return unseat(cycle.state, job);
  // The members that come meanwhile wait behind those Bindings.
  if (job.launching && job.count(Phase::kBinding) > 0)
    job.seats_end = std::max(job.seats_end, cycle.now + cycle.rules.gang_timeout);
  if (!cycle.due(job.seats_end)) return;
  for (const Booking* seat : job.in(Phase::kSeated, Phase::kSeated))
    note_miss(cycle.state, *cycle.state.pending(*seat->uid), cycle.now);
  unseat(cycle.state, job);
  job.rest_until = cycle.now + cycle.rules.gang_timeout * (1 << std::min(job.timeouts++, 5)) / 2;
}

}  // namespace cellshare
