#include "scheduler/sim/kube_scheduler.hpp"

#include <algorithm>

namespace cellshare::sim {

void KubeScheduler::activate(const SimPod& pod) {
  if (!pod.ours || !pod.waits() || pod.pod.gated || !pod.assumed_on.empty() ||
      !is_active_.insert(pod.pod.ref.uid).second)
    return;
  active_[{-std::int64_t{pod.pod.priority}, ++activations_}] = pod.pod.ref.uid;
}

void KubeScheduler::retry_for(const SimNode* node) {
  for (const std::string& uid : watchful_) {
    const SimPod& pod = *api_.pod(uid);
    if (node == nullptr || pod.pod.constraints.opaque() || passes_filters(api_, pod, *node))
      activate(pod);
  }
}

void KubeScheduler::forget(const std::string& uid) {
  watchful_.erase(uid);
  awaited_.erase(uid);
}

void KubeScheduler::refuse(SimPod& pod, bool by_filters) {
  // The real one retries them all. For the rest that changes nothing, and takes most of the time.
  if (by_filters || pod.pod.constraints.opaque() || !pod.pod.request.wants_gpus() ||
      !api_.repellers().empty())
    watchful_.insert(pod.pod.ref.uid);
  if (!std::exchange(pod.pod.refused, true)) api_.publish(pod);
}

bool KubeScheduler::schedule_one(Engine& engine, Time now) {
  if (active_.empty()) return false;
  const std::string uid = std::move(active_.extract(active_.begin()).mapped());
  is_active_.erase(uid);
  watchful_.erase(uid);
  SimPod* pod = api_.pod(uid);
  if (pod == nullptr || !pod->waits()) return true;

  std::vector<std::string_view> names;
  for (const SimNode& node : api_.nodes()) {
    if (passes_filters(api_, *pod, node)) names.push_back(node.spec.name);
  }
  const bool askable = pod->pod.problem.empty() && !is_committed(engine.state().phase(uid));
  const Shortlist shortlist = names.empty() || !askable
                                  ? Shortlist{}
                                  : engine.filter(pod->pod, engine.ledger().find_all(names), now);
  if (shortlist.kept.empty()) {
    if (askable && pod->pod.may_preempt && engine.ledger().has_priority_below(pod->pod.priority))
      preempt_for(engine, *pod, now);
    refuse(*pod, names.empty());
  } else {
    api_.assume(*pod, std::string(names[shortlist.kept.front()]));
    hooks_.bind(*pod);
  }
  return true;
}

// On each node that its filters refuse: all the lower pods, less those that the pod fits beside.
std::vector<Proposal> KubeScheduler::propose(const SimPod& pod) const {
  std::vector<Proposal> proposals;
  for (const SimNode& node : api_.nodes()) {
    std::vector<const SimPod*> lower = node.pods;
    std::erase_if(lower,
                  [&](const SimPod* each) { return each->pod.priority >= pod.pod.priority; });
    PodSet gone(lower.begin(), lower.end());
    if (passes_filters(api_, pod, node) || !passes_filters(api_, pod, node, gone)) continue;
    std::ranges::stable_sort(lower, std::greater{},
                             [](const SimPod* each) { return each->pod.priority; });
    Proposal& proposal = proposals.emplace_back(Proposal{node.spec.name});
    for (const SimPod* each : lower) {
      gone.erase(each);
      if (passes_filters(api_, pod, node, gone)) continue;
      gone.insert(each);
      proposal.victims.push_back(each->pod.ref.uid);
    }
  }
  return proposals;
}

void KubeScheduler::preempt_for(Engine& engine, const SimPod& pod, Time now) {
  const auto is_there = [&](const std::string& uid) { return api_.pod(uid) != nullptr; };
  if (std::ranges::any_of(awaited_[pod.pod.ref.uid], is_there)) return;
  std::vector<Proposal> proposals = propose(pod);
  if (proposals.empty() || !engine.hear_proposals(pod.pod, proposals, now)) return;
  std::set<std::string> guarded;
  for (const auto& [uid, each] : api_.pods()) {
    if (each.guarded) guarded.insert(uid);
  }
  const Proposal* best = nullptr;
  for (Proposal& proposal : proposals) {
    const auto more = engine.complete_proposal(pod.pod, proposal, guarded, now);
    if (!more) continue;
    for (const PodRef& each : *more) {
      const SimPod* victim = api_.pod(each.uid);
      if (victim != nullptr && victim->node == proposal.node) proposal.victims.push_back(each.uid);
    }
    if (best == nullptr || proposal.victims.size() < best->victims.size()) best = &proposal;
  }
  if (best == nullptr || !engine.agree_to_proposals(pod.pod.ref.uid, now)) return;
  awaited_[pod.pod.ref.uid] = best->victims;
  watchful_.insert(pod.pod.ref.uid);
  for (const std::string& uid : best->victims) hooks_.preempt(*api_.pod(uid), pod);
}

}  // namespace cellshare::sim
