// Judges a reclaim or a move from the simulated cluster's objects alone.
#pragma once

#include "tests/scheduler/scenarios/books.hpp"

namespace cellshare::testing {

// In thousandths, on the scenarios' GPUs of 16Gi. Exact but for `exclusion`, which is taken as the
// most that it could count, or the least.
inline std::int64_t held_by(const sim::ApiServer& api, const Teams& teams, const TeamSettings& team,
                            const std::string& without, bool at_most) {
  constexpr std::int64_t kSize = 16 * kGiB;
  std::int64_t sum = 0;
  for (const auto& [uid, pod] : api.pods()) {
    if (!pod.runs() || pod.deleted_by || uid == without || !is_in_team(teams, pod.pod.ref.ns, team))
      continue;
    for (const GpuGrant& grant : pod.allocation.gpus) {
      sum += at_most && !pod.pod.request.sharing.exclusion.empty()
                 ? kWholeGpu
                 : std::max<std::int64_t>(grant.share,
                                          (grant.memory_bytes * kWholeGpu + kSize - 1) / kSize);
    }
  }
  return sum;
}

// Just before the victim is deleted. Empty if all is well.
inline std::string fault_of_eviction(const sim::ApiServer& api,
                                     const sim::Driver::Eviction& eviction, const Rules& rules) {
  if (eviction.motive == effect::Motive::kPriority) return "";
  const sim::SimPod& victim = api.pods().at(eviction.victim.ref.uid);
  const std::string& name = victim.pod.ref.name;
  if (eviction.time - victim.bound_at < rules.min_runtime) return name + " was too young";
  if (eviction.motive == effect::Motive::kMove)
    return victim.pod.movable && victim.pod.moved_from.empty() ? "" : name + " was not to be moved";
  const auto books = [](const GpuGrant& grant) { return grant.share + grant.memory_bytes > 0; };
  const bool counts = std::ranges::any_of(victim.allocation.gpus, books);
  bool owed = false;
  for (const TeamSettings& team : rules.teams.all) {
    const bool loses = is_in_team(rules.teams, victim.pod.ref.ns, team);
    const bool gains = is_in_team(rules.teams, eviction.preemptors.front().ns, team);
    // Those by model are judged only by whether the evictions end.
    if (!team.guarantee.models.empty()) {
      owed = owed || (gains && !loses);
      continue;
    }
    const std::int64_t guarantee = team.guarantee.total.share;
    if (loses && !gains && counts &&
        held_by(api, rules.teams, team, victim.pod.ref.uid, true) < guarantee)
      return fmt::format("without {}, {} is below its guarantee", name, team.name);
    owed = owed || (gains && !loses && held_by(api, rules.teams, team, "", false) < guarantee);
  }
  return owed ? "" : name + " was reclaimed for a team that is owed nothing";
}

}  // namespace cellshare::testing
