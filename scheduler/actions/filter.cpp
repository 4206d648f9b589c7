#include "scheduler/actions/filter.hpp"

#include <algorithm>

#include "scheduler/actions/allocate.hpp"
#include "scheduler/actions/call.hpp"
#include "scheduler/actions/expire.hpp"
#include "scheduler/actions/seats.hpp"
#include "scheduler/policy/start.hpp"

namespace cellshare {
namespace {

std::size_t position_of(NodeId id, std::span<const NodeId> candidates) {
  return std::ranges::find(candidates, id) - candidates.begin();
}

void hear(Cycle& cycle, PendingPod& pod, std::span<const NodeId> candidates) {
  // kube-scheduler tries a nominated node alone, and counts the members that it has assumed.
  const bool partial = (pod.pod.nominated && candidates.size() == 1) ||
                       (pod.job->seated && pod.job->count(Phase::kHeld, Phase::kReady) > 0);
  hear_verdict(cycle.state, pod,
               verdict_from(cycle.state.ledger(), pod, candidates, !partial, cycle.now));
}

// `otherwise` is for the nodes where the pod by itself would fit.
Shortlist refusals(const Ledger& ledger, const Pod& pod, std::span<const NodeId> candidates,
                   Cause otherwise) {
  const Fit fit(ledger, pod);
  Shortlist shortlist;
  shortlist.causes.reserve(candidates.size());
  for (const NodeId id : candidates)
    shortlist.causes.push_back(fit.cause(ledger.node(id)).value_or(otherwise));
  return shortlist;
}

// Leaves the choice to kube-scheduler where it knows something that we don't.
std::vector<std::size_t> left_open(const Ledger& ledger, const PendingPod& waiting,
                                   std::span<const NodeId> candidates) {
  const Pod& pod = waiting.pod;
  const auto discouraged = [&](NodeId id) { return ledger.node(id).summary().discouraged; };
  const bool all = (pod.request.vendor_gpus && !pod.request.wants_gpus()) || pod.has_preferences ||
                   std::ranges::any_of(candidates, discouraged);
  std::vector<std::size_t> kept;
  if (waiting.job->is_gang || (!all && pod.request.wants_gpus())) return kept;
  const Fit fit(ledger, pod);
  for (std::size_t position = 0; position < candidates.size(); ++position) {
    const Node& node = ledger.node(candidates[position]);
    // A pod that asks for no GPU strands nothing on a node that has none.
    if ((all || node.summary().gpus == 0) && fit.fits(node)) kept.push_back(position);
  }
  return kept;
}

Shortlist hold_alone(Cycle& cycle, PendingPod& pod, std::span<const NodeId> candidates) {
  const Ledger& ledger = cycle.state.ledger();
  const Unit unit{pod.job, {&pod}};
  Search search = cycle.search(Evidence::kCandidate);
  search.nodes = candidates;
  Statement statement(cycle.state);
  set_aside_own(statement, unit);
  if (const auto obstacle = start_obstacle(cycle.state, *pod.job))
    return refusals(ledger, pod.pod, candidates, obstacle->cause);

  const bool as_booked = keeps_cleared_gpus(ledger, *pod.job) &&
                         std::ranges::count(candidates, pod.placement.node) > 0 &&
                         place_as_booked(statement, unit, search);
  Shortlist shortlist;
  if (!as_booked) shortlist.kept = left_open(ledger, pod, candidates);
  Plan plan = as_booked ? Plan{} : place_job(statement, unit, search);
  if (!plan) {
    const std::size_t before = statement.mark();
    set_aside_later(statement, cycle.state, *pod.job);
    if (statement.mark() > before) {
      shortlist.kept = left_open(ledger, pod, candidates);
      plan = place_job(statement, unit, search);
    }
  }
  if (!plan) return refusals(ledger, pod.pod, candidates, plan.obstacle->cause);
  const NodeId chosen = statement.seats().front().placement.node;
  if (shortlist.kept.empty()) shortlist.kept.push_back(position_of(chosen, candidates));
  if (chosen != Ledger::kUnknown) statement.commit(Phase::kHeld, cycle.now, cycle.now + kHoldTime);
  return shortlist;
}

Shortlist hold_seat(Cycle& cycle, PendingPod& pod, std::span<const NodeId> candidates) {
  const Job& job = *pod.job;
  if (take_seat(cycle, pod, candidates)) return {{position_of(pod.placement.node, candidates)}};
  if (job.seated) return {.causes = std::vector(candidates.size(), Cause::kGangForming)};
  auto obstacle = start_obstacle(cycle.state, job);
  if (!obstacle) obstacle = job.obstacle;
  const Cause cause = obstacle ? obstacle->cause : Cause::kGangForming;
  const Ledger& ledger = cycle.state.ledger();
  Shortlist shortlist = refusals(ledger, pod.pod, candidates, cause);
  if (job.count(Phase::kVacant, Phase::kOffered) == 0) return shortlist;
  // The room that is kept for its own gang is not what stands in its way.
  const auto is_own = [&](const Booking* each) {
    return each->job == &job && is_kept(each->phase);
  };
  for (std::size_t each = 0; each < candidates.size(); ++each) {
    if (shortlist.causes[each] == Cause::kReserved &&
        std::ranges::any_of(ledger.node(candidates[each]).bookings(), is_own))
      shortlist.causes[each] = cause;
  }
  return shortlist;
}

}  // namespace

Shortlist filter(Cycle& cycle, PendingPod& pod, std::span<const NodeId> candidates) {
  State& state = cycle.state;
  if (pod.job->is_gang) state.set_queued(pod);
  // Most pods pass at the first try, and their verdict is never needed.
  const bool was_queued = pod.queued;
  if (was_queued) hear(cycle, pod, candidates);
  allocate(cycle, false);

  const bool together = pod.job->seated || pod.job->starts_together();
  Shortlist shortlist =
      together ? hold_seat(cycle, pod, candidates) : hold_alone(cycle, pod, candidates);
  pod.pod.refused = shortlist.kept.empty();
  const Phase phase = state.phase(pod.pod.ref.uid);
  if (pod.pod.refused) {
    state.set_queued(pod);
    if (!was_queued) hear(cycle, pod, candidates);
    // A later job's victims may be in the way only until they end, which review can tell.
    if (phase == Phase::kOffered && pod.job->has_evicted()) {
      state.set_phase(*state.ledger().booking(pod.pod.ref.uid), Phase::kNominated);
      state.mark_dirty(*pod.job);
    } else if (phase >= Phase::kOffered && phase != Phase::kSeated) {
      state.release(pod.pod.ref.uid);
    }
  }
  pod.call = PendingPod::Call::kNone;
  // It has passed on a node that we don't know, where nothing can be held.
  if (!pod.queued && phase == Phase::kWaiting) state.remove_pending(pod.pod.ref.uid);
  return shortlist;
}

std::vector<int> prioritize(Cycle& cycle, const Pod& pod, std::span<const NodeId> candidates) {
  // The pod's own hold must not count against the node that it is on.
  Trial trial = cycle.state.trial();
  if (!is_committed(cycle.state.phase(pod.ref.uid)))
    trial.set_aside(trial.ledger().booking(pod.ref.uid));
  using Rank = decltype(Score{}.rank());
  std::vector<std::optional<Rank>> ranks;
  std::vector<Rank> distinct;
  const Placer placer(trial.ledger(), pod, cycle.scoring);
  for (const NodeId id : candidates) {
    const auto placement = placer.on(id);
    ranks.push_back(placement ? std::optional(placement->score.rank()) : std::nullopt);
    if (placement) distinct.push_back(placement->score.rank());
  }
  std::ranges::sort(distinct);
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());

  // The terms have no common unit, so the score is by order: 10 for the best, 1 for the worst.
  const auto last = std::max<std::ptrdiff_t>(1, std::ssize(distinct) - 1);
  std::vector<int> scores;
  for (const auto& rank : ranks) {
    const auto place = rank ? std::ranges::lower_bound(distinct, *rank) - distinct.begin() : 0;
    scores.push_back(rank ? static_cast<int>(1 + 9 * (last - place) / last) : 0);
  }
  return scores;
}

}  // namespace cellshare
