#include "scheduler/policy/guarantees.hpp"

#include <algorithm>

namespace cellshare {

Guarantees::Guarantees(const Ledger& ledger, const Unit& unit,
                       std::chrono::milliseconds min_runtime, Time now)
    : ledger_(ledger),
      unit_(unit),
      team_(ledger.teams().of(unit.job->ns)),
      min_runtime_(min_runtime),
      now_(now) {
  for (const Team* team : ledger.teams().listed()) {
    if (team->guarantee.is_stated()) running_[team] = team->running;
  }
  for (const Team* team = &team_; team != nullptr; team = team->parent) {
    if (team->guarantee.is_stated()) held_[team] = team->held();
  }
}

bool Guarantees::may_be_owed(const Ledger& ledger, const Job& job) {
  if (!ledger.teams().has_guarantees()) return false;
  for (const Team* team = &ledger.teams().of(job.ns); team != nullptr; team = team->parent) {
    const Guarantee& guarantee = team->guarantee;
    const auto is_short_of = [&](const auto& each) {
      return !guarantee.is_met(team->running, each.first);
    };
    if (!guarantee.is_met(team->running, Grant::kUnknownModel) ||
        std::ranges::any_of(guarantee.models, is_short_of))
      return true;
  }
  return false;
}

// Whether the team's guarantee would hold all of the unit, on GPUs like that one.
bool Guarantees::has_headroom(const Team& team, const Grant& like) const {
  const auto held = held_.find(&team);
  if (held == held_.end()) return false;
  const auto [known, added] = headroom_.try_emplace({&team, like.model, like.gpu_bytes, like.part});
  if (!added) return known->second;
  Charge asked;
  for (const PendingPod* member : std::span(unit_.members).first(unit_.needed)) {
    const Request& request = member->pod.request;
    const auto peak = [&](std::int64_t Charge::*figure) {
      return request.peak([&](std::size_t each) {
        const Demand& demand = request.demands[each];
        const Booked load = request.sharing.exclusion.empty() ? demand.on(like.gpu_bytes)
                                                              : Booked{kWholeGpu, like.gpu_bytes};
        return Charge::of(load, like.gpu_bytes, like.part).*figure * demand.count;
      });
    };
    asked.add({peak(&Charge::share), peak(&Charge::bytes), peak(&Charge::weight)});
  }
  Holding with_unit = held->second;
  with_unit.add(like.model, asked);
  // A pod that books nothing is owed nothing.
  return known->second = asked.weight > 0 && team.guarantee.covers(with_unit, like.model);
}

bool Guarantees::is_owed(const Booking& pod) const {
  const Team* ours = branches_of(team_, ledger_.teams().of(pod.ns)).first;
  const auto is_wanted = [&](const Grant& grant) { return has_headroom(*ours, grant); };
  const auto has_gpus = [](const auto& each) { return !each.second->gpus.empty(); };
  if (!held_.contains(ours) || !std::ranges::all_of(pod.gpus, is_wanted) ||
      (pod.gpus.empty() &&
       (pod.job == nullptr || !pod.ours || std::ranges::none_of(pod.job->bookings, has_gpus))))
    return false;
  const Time old_enough = pod.started + min_runtime_;
  if (now_ < old_enough) ripe_ = std::min(ripe_, old_enough);
  return now_ >= old_enough;
}

template <typename RunningOf>
bool Guarantees::keeps_guarantees(const Bookings& pods, RunningOf running_of) const {
  std::map<const Team*, Holding> left;
  for (const Booking* pod : pods) {
    if (!is_committed(pod->phase) || pod->phase > Phase::kBound) continue;
    const Team& own = ledger_.teams().of(pod->ns);
    const Team* theirs = branches_of(team_, own).second;
    if (theirs == nullptr) continue;
    for (const Team* team = &own; team != theirs->parent; team = team->parent) {
      if (!team->guarantee.is_stated()) continue;
      Holding& after = left.try_emplace(team, running_of(team)).first->second;
      for (const Grant& grant : pod->gpus) {
        after.add(grant.model, charge_of(grant, *pod, ledger_.node(pod->node), {}), -1);
        if (!team->guarantee.is_met(after, grant.model)) return false;
      }
    }
  }
  return true;
}

bool Guarantees::can_spare(const Bookings& pods) const {
  return keeps_guarantees(pods,
                          [&](const Team* team) -> const Holding& { return running_.at(team); });
}

bool Guarantees::can_still_spare(const Bookings& pods) const {
  return keeps_guarantees(pods, [](const Team* team) -> const Holding& { return team->running; });
}

}  // namespace cellshare
