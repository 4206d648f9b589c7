#include "scheduler/policy/start.hpp"

#include <algorithm>

#include "scheduler/policy/order.hpp"
#include "topology/model.hpp"

namespace cellshare {
namespace {

// With each GPU whole, and more memory than any limit, since the GPUs are yet to be chosen.
Charge most_taken_by(const Job& job) {
  std::int64_t gpus = 0;
  for (const auto& [turn, member] : job.waiting) {
    for (const Demand& demand : member->pod.request.demands) gpus += demand.count;
  }
  return {gpus * kWholeGpu, GpuLimit::kUnlimited / 4, gpus * kWholeGpu, gpus};
}

// Whether it would hold both jobs on any model that the first can use. The other then waits at the
// limit of another model.
bool holds_both(const Ledger& ledger, const Allowance& allowance, const Job& job,
                const Job& other) {
  const auto& models = job.waiting.begin()->second->pod.request.models;
  const auto asks_otherwise = [&](const auto& each) {
    const Request& request = each.second->pod.request;
    return request.wants_gpus() && request.models != models;
  };
  if (models.empty() || std::ranges::any_of(job.waiting, asks_otherwise)) return false;
  Charge both = most_taken_by(job);
  both.add(most_taken_by(other));
  for (ModelId model = 0; model < ledger.models().size(); ++model) {
    if (allows_model(models, ledger.models()[model]) &&
        allowance.obstacle(std::array{std::pair(model, both)}, {}))
      return false;
  }
  return true;
}

// kube-scheduler can bring a new run's member before the watch shows that the old run has ended.
bool may_be_of_next_run(const Job& job) {
  if (!job.started || job.waiting.empty()) return false;
  const PendingPod& newest = *job.waiting.rbegin()->second;
  if (newest.reread_at == kNever) return false;
  return newest.pod.controller.empty() || std::ranges::none_of(job.bookings, [&](const auto& each) {
           return is_bound(each.second->phase) &&
                  each.second->traits().controller == newest.pod.controller;
         });
}

}  // namespace

std::optional<Reason> start_obstacle(const State& state, const Job& job) {
  if (job.minimum == 0 && !job.started) return Reason{job.no_minimum};
  if (std::ssize(job.waiting) < job.needed())
    return Reason{Cause::kGangIncomplete, job.needed(), std::ssize(job.waiting)};
  if (may_be_of_next_run(job)) return Reason{Cause::kGangForming};
  const Pod& first = job.waiting.begin()->second->pod;
  if (state.quota_turns.empty() || !(job.starts_together() || first.request.wants_gpus()) ||
      job.marked_starting > 0 || job.has_evicted())
    return std::nullopt;
  const Ledger& ledger = state.ledger();
  for (const Allowance* each = ledger.quotas().find(job.ns); each != nullptr;
       each = each->above()) {
    const auto kept_for = state.quota_turns.find(each->holder());
    const Job* other = kept_for == state.quota_turns.end() ? nullptr : state.job(kept_for->second);
    if (other != nullptr && other != &job && !goes_before(ledger, job, *other) &&
        !holds_both(ledger, *each, job, *other))
      return Reason{each->holder() == job.ns ? Cause::kOverQuota : Cause::kOverLimit};
  }
  return std::nullopt;
}

std::vector<Unit> units_of(const State& state, Job& job) {
  std::vector<Unit> units;
  if (!job.starts_together()) {
    for (const auto& [turn, pod] : job.waiting) {
      if (state.phase(pod->pod.ref.uid) < Phase::kOffered) units.push_back({&job, {pod}});
    }
  } else if (!job.seated) {
    Unit& unit = units.emplace_back(Unit{&job, {}, static_cast<std::size_t>(job.needed())});
    unit.members.reserve(job.waiting.size());
    for (const auto& [turn, pod] : job.waiting) unit.members.push_back(pod);
    // Those that came when they were last called go first.
    std::ranges::stable_sort(unit.members, {}, &PendingPod::misses);
  }
  return units;
}

}  // namespace cellshare
