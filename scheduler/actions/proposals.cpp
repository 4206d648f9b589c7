#include "scheduler/actions/proposals.hpp"

#include <algorithm>

#include "scheduler/actions/call.hpp"
#include "scheduler/policy/eviction.hpp"
#include "scheduler/policy/start.hpp"

namespace cellshare {
namespace {

constexpr auto kTimeToAnswer = std::chrono::seconds(2);
constexpr auto kTimeToDelete = std::chrono::seconds(10);

}  // namespace

bool hear_proposals(Cycle& cycle, PendingPod& pod, std::span<const Proposal> proposals) {
  State& state = cycle.state;
  const Ledger& ledger = state.ledger();
  NodeSet nodes;
  for (const Proposal& proposal : proposals) nodes.push_back(ledger.find(proposal.node));
  Verdict verdict = verdict_from(ledger, pod, nodes, false, cycle.now);
  for (std::size_t each = 0; each < nodes.size(); ++each) {
    verdict.unless_gone[nodes[each]] = proposals[each].victims;
    // Victims that we would not have thought of: for a pod like any other, only it knows them.
    verdict.rejected[nodes[each]] = pod.verdict && !pod.pod.constraints.opaque() &&
                                    !ledger.repels(pod.pod) &&
                                    pod.verdict->rejects(nodes[each], ledger.node(nodes[each]));
  }
  pod.pod.refused = true;
  state.set_queued(pod);
  hear_verdict(state, pod, std::move(verdict));

  // kube-scheduler knows nothing of a gang's other members or its level, so we preempt for those.
  // For the vendor's resource it would weigh no share as a victim, and record no room. Nor
  // would it spare a guarantee.
  Job& job = *pod.job;
  if (state.phase(pod.pod.ref.uid) > Phase::kReserved || job.is_gang ||
      pod.pod.request.in_vendor_form() ||
      (ledger.teams().has_guarantees() && pod.pod.request.wants_gpus()) ||
      start_obstacle(state, job))
    return false;
  job.evict_after = std::max(job.evict_after, cycle.now + kTimeToAnswer);
  return true;
}

std::optional<std::vector<PodRef>> complete_proposal(Cycle& cycle, const Pod& pod,
                                                     const Proposal& proposal,
                                                     const std::set<std::string>& spared) {
  const PendingPod* waiting = cycle.state.pending(pod.ref.uid);
  if (waiting == nullptr || waiting->job == nullptr) return std::nullopt;
  Trial trial = cycle.state.trial();
  const Ledger& ledger = trial.ledger();
  set_aside_own(trial, {waiting->job, {cycle.state.pending(pod.ref.uid)}});
  set_aside_later(trial, cycle.state, *waiting->job);
  const Eviction eviction(*waiting->job, pod.priority, spared, cycle.now);

  std::vector<PodRef> more;
  const auto evict = [&](const Booking& victim) {
    for (const Booking* each : eviction.going_with(victim)) {
      if (!each->aside && !each->is_leaving(cycle.now) &&
          std::ranges::count(proposal.victims, *each->uid) == 0)
        more.push_back(each->ref());
      trial.set_aside(each);
    }
  };
  for (const std::string& uid : proposal.victims) {
    const Booking* victim = ledger.booking(uid);
    if (victim == nullptr || victim->aside) continue;
    if (!eviction.cost(*victim)) return std::nullopt;
    evict(*victim);
  }
  const Fit fit(ledger, pod);
  const Node& node = ledger.node(ledger.find(proposal.node));
  if (fit.fits(node)) return more;
  auto clearing = guess_clearing(pod, fit, node, eviction, {}, false);
  if (clearing)
    clearing = check_clearing(trial, pod, fit, node, eviction, clearing->pods, {}, false);
  if (!clearing) return std::nullopt;
  for (const Booking* victim : clearing->pods) evict(*victim);
  return more;
}

bool agree_to_proposals(Cycle& cycle, std::string_view uid) {
  const PendingPod* pod = cycle.state.pending(uid);
  if (pod == nullptr || pod->job == nullptr || cycle.state.phase(uid) > Phase::kReserved)
    return false;
  pod->job->evict_after = cycle.now + kTimeToDelete;
  return true;
}

}  // namespace cellshare
