#include "scheduler/actions/idle.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace cellshare {

void evict_idle(Cycle& cycle) {
  const std::set<std::string> idle = std::exchange(cycle.state.idle_pods, {});
  if (!cycle.rules.evict_idle_after) return;
  const auto is_busy_member = [&](const Booking* each) {
    return (each->has_gpus() || has_vendor_resource(each->host)) && !idle.contains(*each->uid);
  };
  std::set<const Job*> gangs;
  for (const std::string& uid : idle) {
    const Booking* pod = cycle.state.ledger().booking(uid);
    if (pod == nullptr || pod->phase != Phase::kBound || pod->gpus.empty()) continue;
    if (pod->job != nullptr && !gangs.insert(pod->job).second) continue;
    const Bookings going =
        pod->job == nullptr ? Bookings{pod} : pod->job->in(Phase::kBound, Phase::kBound);
    if (std::ranges::any_of(going, is_busy_member)) continue;
    effect::Evict eviction{.trouble = effect::Trouble::kIdle};
    for (const Booking* each : going) {
      if (each == pod || each->ours) eviction.pods.push_back(each->ref());
    }
    cycle.effects.emplace_back(std::move(eviction));
  }
}

}  // namespace cellshare
