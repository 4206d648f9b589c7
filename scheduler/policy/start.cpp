#include "scheduler/policy/start.hpp"

#include <algorithm>

#include "scheduler/policy/order.hpp"

namespace cellshare {

std::optional<Reason> start_obstacle(const State& state, const Job& job) {
  if (job.minimum == 0 && !job.started) return Reason{job.no_minimum};
  if (std::ssize(job.waiting) < job.needed())
    return Reason{Cause::kGangIncomplete, job.needed(), std::ssize(job.waiting)};
  const Pod& first = job.waiting.begin()->second->pod;
  if (state.quota_turns.empty() || !(job.starts_together() || first.request.wants_gpus()) ||
      job.marked_starting > 0 || job.has_evicted())
    return std::nullopt;
  const Ledger& ledger = state.ledger();
  for (const Allowance* each = ledger.quotas().find(job.ns); each != nullptr;
       each = each->above()) {
    const auto kept_for = state.quota_turns.find(each->holder());
    const Job* other = kept_for == state.quota_turns.end() ? nullptr : state.job(kept_for->second);
    if (other != nullptr && other != &job && !goes_before(ledger, job, *other))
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
