#include "scheduler/policy/start.hpp"

#include <algorithm>

namespace cellshare {

std::optional<Reason> start_obstacle(const State& state, const Job& job) {
  if (job.minimum == 0 && !job.started) return Reason{job.no_minimum};
  if (std::ssize(job.waiting) < job.needed())
    return Reason{Cause::kGangIncomplete, job.needed(), std::ssize(job.waiting)};
  const Pod& first = job.waiting.begin()->second->pod;
  const auto kept_for = state.quota_turns.find(first.ref.ns);
  if (kept_for != state.quota_turns.end() && kept_for->second < job.turn &&
      (job.starts_together() || first.request.wants_gpus()) && job.marked_starting == 0 &&
      !job.has_evicted())
    return Reason{Cause::kOverQuota};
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
