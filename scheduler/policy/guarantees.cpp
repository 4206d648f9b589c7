#include "scheduler/policy/guarantees.hpp"

#include <algorithm>

namespace cellshare {
namespace {

void add_to(Holding& held, const Booking& pod, const Ledger& ledger) {
  for (const Grant& grant : pod.gpus)
    held.add(grant.model, charge_of(grant, pod, ledger.node(pod.node), {}));
}

}  // namespace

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
  for (const auto& [uid, place] : ledger.bookings()) {
    note_doubt(place);
    // The place of a lost member or a moved pod is about to be filled.
    if (place.phase != Phase::kVacant || place.aside) continue;
    for (const Team* team = &ledger.teams().of(place.ns); team != nullptr; team = team->parent) {
      if (const auto held = held_.find(team); held != held_.end())
        add_to(held->second, place, ledger);
    }
  }
}

// A part of a GPU whose size is unknown counts as all of it, which must not cost its team a pod.
void Guarantees::note_doubt(const Booking& pod) {
  for (const Grant& grant : pod.gpus) {
    if (grant.gpu_bytes > 0 || pod.aside || !is_committed(pod.phase) || pod.phase > Phase::kBound ||
        !pod.traits().sharing.exclusion.empty())
      continue;
    const Charge charge = Charge::of(grant.booked(), 0, grant.part);
    for (const Team* team = &ledger_.teams().of(pod.ns); team != nullptr; team = team->parent)
      doubtful_[team].add(grant.model, {.weight = charge.weight - charge.share}, -1);
  }
}

bool Guarantees::may_be_owed(const Ledger& ledger, const Job& job) {
  if (!ledger.teams().has_guarantees()) return false;
  for (const Team* team = &ledger.teams().of(job.ns); team != nullptr; team = team->parent) {
    if (team->guarantee.is_short(team->running)) return true;
  }
  return false;
}

bool Guarantees::name_models(const Ledger& ledger, const Job& job) {
  if (!ledger.teams().has_guarantees()) return false;
  const Team* team = &ledger.teams().of(job.ns);
  while (team != nullptr && team->guarantee.models.empty()) team = team->parent;
  return team != nullptr;
}

// Whether the team's guarantee would hold all of the unit, on GPUs like that one.
bool Guarantees::has_headroom(const Team& team, const GpuKind& like) const {
  const auto held = held_.find(&team);
  if (held == held_.end()) return false;
  const auto [known, added] = headroom_.try_emplace({&team, like});
  if (!added) return known->second;
  const Charge asked = charge_on(unit_, like);
  Holding with_unit = held->second;
  with_unit.add(like.model, asked);
  // A pod that books nothing is owed nothing.
  return known->second = asked.weight > 0 && team.guarantee.covers(with_unit, like.model);
}

// A gang's member without GPUs is judged by those with some.
bool Guarantees::has_headroom(const Team& team, const Booking& like) const {
  if (!held_.contains(&team)) return false;
  const auto holds_wanted = [&](const Booking& pod) {
    return !pod.gpus.empty() && std::ranges::all_of(pod.gpus, [&](const Grant& grant) {
      return has_headroom(team, GpuKind::of(grant));
    });
  };
  if (!like.gpus.empty() || like.job == nullptr || !like.ours) return holds_wanted(like);
  return std::ranges::any_of(like.job->bookings,
                             [&](const auto& each) { return holds_wanted(*each.second); });
}

std::vector<GpuKind> Guarantees::kinds_owed() const {
  std::vector<GpuKind> owed;
  if (!name_models(ledger_, *unit_.job)) return owed;
  std::ranges::copy_if(
      kinds_for(ledger_, unit_), std::back_inserter(owed), [&](const GpuKind& kind) {
        return std::ranges::any_of(
            held_, [&](const auto& each) { return has_headroom(*each.first, kind); });
      });
  return owed;
}

bool Guarantees::justifies(const Statement& statement, std::int64_t priority) const {
  std::set<GpuKind> given;
  const auto seats = statement.seats();
  for (const auto& [pod, placement] : std::span(seats).first(unit_.needed)) {
    const auto gpus = ledger_.node(placement.node).gpus();
    for (std::size_t position = 0; position < gpus.size(); ++position) {
      const auto has_it = [&](const GpuMask& each) { return each[position]; };
      if (std::ranges::any_of(placement.gpus, has_it)) given.insert(GpuKind::of(gpus[position]));
    }
  }
  return std::ranges::all_of(statement.displaced(), [&](const Booking* victim) {
    if (victim->priority != priority || victim->is_leaving(now_)) return true;
    const Team* ours = branches_of(team_, ledger_.teams().of(victim->ns)).first;
    for (const Team* team = &team_; ours != nullptr && team != ours->parent; team = team->parent) {
      const auto is_owed = [&](const GpuKind& kind) { return has_headroom(*team, kind); };
      if (std::ranges::all_of(given, is_owed)) return true;
    }
    return false;
  });
}

Guarantees::Claim Guarantees::claim_on(const Booking& pod) const {
  const Team* ours = branches_of(team_, ledger_.teams().of(pod.ns)).first;
  if (ours == nullptr) return Claim::kNone;
  const auto is_owed = [&](const Team& team) {
    return expected_ ? has_headroom(team, *expected_) : has_headroom(team, pod);
  };
  if (is_owed(*ours)) return Claim::kOfBranch;
  for (const Team* team = &team_; team != ours; team = team->parent) {
    if (is_owed(*team)) return Claim::kOfChild;
  }
  return Claim::kNone;
}

bool Guarantees::is_old_enough(const Booking& pod) const {
  const Time old_enough = pod.started + min_runtime_;
  if (now_ < old_enough) ripe_ = std::min(ripe_, old_enough);
  return now_ >= old_enough;
}

bool Guarantees::would_be_owed_again(const Booking& pod) const {
  if (held_.empty()) return false;
  const Team* ours = branches_of(team_, ledger_.teams().of(pod.ns)).first;
  for (const Team* team = ours == nullptr ? &team_ : ours->parent; team != nullptr;
       team = team->parent) {
    if (has_headroom(*team, pod)) return true;
  }
  return false;
}

bool Guarantees::overrides_reservation(const Job& holder) const {
  const Bookings kept = holder.in(Phase::kReserved, Phase::kReserved);
  const auto is_claimed = [&](const Booking* each) { return claim_on(*each) != Claim::kNone; };
  if (std::ranges::none_of(kept, is_claimed)) return false;
  const Team& own = ledger_.teams().of(holder.ns);
  const Team* theirs = branches_of(team_, own).second;
  for (const Team* team = &own; team != theirs->parent; team = team->parent) {
    Holding held = team->held();
    for (const Booking* each : kept) add_to(held, *each, ledger_);
    const auto is_covered = [&](const Booking* each) {
      return std::ranges::all_of(each->gpus, [&](const Grant& grant) {
        return team->guarantee.covers(held, grant.model);
      });
    };
    if (std::ranges::all_of(kept, is_covered)) return false;
  }
  return true;
}

template <typename RunningOf>
bool Guarantees::keeps_guarantees(const Bookings& pods, RunningOf running_of) const {
  std::map<const Team*, Holding> left;
  Bookings counted;  // that close their GPUs
  for (const Booking* pod : pods) {
    if (!is_committed(pod->phase) || pod->phase > Phase::kBound) continue;
    const Team& own = ledger_.teams().of(pod->ns);
    const Team* theirs = branches_of(team_, own).second;
    if (theirs == nullptr) continue;
    Bookings beside;
    if (!pod->traits().sharing.exclusion.empty()) {
      std::ranges::copy_if(counted, std::back_inserter(beside),
                           [&](const Booking* each) { return each->node == pod->node; });
      counted.push_back(pod);
    }
    for (const Team* team = &own; team != theirs->parent; team = team->parent) {
      if (!team->guarantee.is_stated()) continue;
      const auto [entry, added] = left.try_emplace(team, running_of(team));
      Holding& after = entry->second;
      if (added && doubtful_.contains(team)) after.add(doubtful_.at(team));
      for (const Grant& grant : pod->gpus) {
        const Charge charge = charge_of(grant, *pod, ledger_.node(pod->node), beside);
        after.add(grant.model, charge, -1);
        if (charge.weight > 0 && !team->guarantee.is_met(after, grant.model)) return false;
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
