#include "scheduler/actions/preempt.hpp"

#include <algorithm>

#include "scheduler/actions/allocate.hpp"
#include "scheduler/actions/call.hpp"
#include "scheduler/actions/expire.hpp"
#include "scheduler/actions/gang_life.hpp"
#include "scheduler/policy/eviction.hpp"
#include "scheduler/policy/start.hpp"

namespace cellshare {
namespace {

void nominate(Cycle& cycle, Statement& statement, const Unit& unit, NodeSet domain) {
  Job& job = *unit.job;
  effect::Preempt preemption{job.id, cycle.state.epoch()};
  bool inherits = false;
  for (const Booking* victim : statement.displaced()) {
    inherits = inherits || victim->preempted || victim->phase == Phase::kVictim;
    if (!victim->is_leaving(cycle.now)) preemption.victims.push_back(victim->ref());
    if (victim->phase == Phase::kVictim) preemption.counted_on.push_back(*victim->uid);
  }
  for (const auto& [pod, placement] : statement.seats()) {
    preemption.reservations.emplace_back(
        pod->pod.ref, allocation_of(pod->pod, statement.ledger().node(placement.node), placement));
  }
  statement.commit(Phase::kNominated, cycle.now);
  if (unit.needed > 1) {
    for (const Booking* other : job.in(Phase::kReserved, Phase::kReserved))
      cycle.state.release(*other->uid);
  }
  job.domain = std::move(domain);
  // Room that another job's victims are leaving is recorded too, or a new leader would lose it.
  if (preemption.victims.empty() && !inherits) return;
  job.preemption = preemption.number;
  cycle.effects.emplace_back(std::move(preemption));
}

enum class Outcome { kDone, kUnsure, kHopeless };

Outcome search_for(Cycle& cycle, const Unit& unit, std::int64_t below) {
  Job& job = *unit.job;
  Statement statement(cycle.state);
  set_aside_own(statement, unit);
  const Eviction eviction(job, below, job.spared, cycle.now);
  if (Plan plan = place_before_later(statement, cycle.state, unit,
                                     cycle.search(Evidence::kFresh, &eviction))) {
    // It may need only what was offered to a later pod.
    (statement.displaced().empty() ? offer : nominate)(cycle, statement, unit,
                                                       std::move(plan.domain));
    return Outcome::kDone;
  }
  if (!needs_verdict(cycle, unit) ||
      !place_job(statement, unit, cycle.search(Evidence::kNone, &eviction)))
    return Outcome::kHopeless;
  ask_about(cycle, statement.seats(), Evidence::kFresh);
  return Outcome::kUnsure;
}

void consider(Cycle& cycle, Job& job, std::set<std::pair<std::size_t, int>>& hopeless) {
  const Ledger& ledger = cycle.state.ledger();
  const PendingPod& first = *job.waiting.begin()->second;
  if (!first.queued || job.seated || !ledger.has_priority_below(first.pod.priority) ||
      !may_search(cycle, job.preempting) || !cycle.due(job.rest_until) ||
      start_obstacle(cycle.state, job) ||
      (job.starts_together() && job.count(Phase::kNominated) > 0))
    return;
  // While kube-scheduler preempts for it, it takes only the room of pods that are leaving.
  const bool may_evict = cycle.due(job.evict_after);
  bool searched = false;
  bool in_vain = true;
  for (const Unit& unit : units_of(cycle.state, job)) {
    const auto priority = evicting_priority(unit);
    if (!priority || cycle.state.phase(unit.members.front()->pod.ref.uid) == Phase::kNominated)
      continue;
    const auto kind = may_evict ? kind_of(unit) : std::nullopt;
    if (!kind || !hopeless.contains({*kind, *priority})) {
      if (cycle.searches_left == 0 && !searched) return cycle.postpone();
      if (cycle.searches_left == 0) break;
      --cycle.searches_left;
      const Outcome outcome =
          search_for(cycle, unit, may_evict ? *priority : std::numeric_limits<std::int64_t>::min());
      if (kind && outcome == Outcome::kHopeless) hopeless.emplace(*kind, *priority);
      in_vain = in_vain && outcome != Outcome::kDone;
    }
    searched = true;
  }
  if (!searched) return;
  // A budget may allow later what it refuses now.
  const bool timed = in_vain && (!job.spared.empty() || !may_evict);
  if (in_vain) job.spared.clear();
  note_search(cycle, job.preempting, in_vain && may_evict, timed);
}

std::optional<Placement> placement_in(const Ledger& ledger, const Pod& pod) {
  const Allocation& record = *pod.reserved;
  Placement placement{ledger.find(record.node)};
  const Node& node = ledger.node(placement.node);
  for (const Demand& demand : pod.request.demands) {
    const auto own = std::ranges::find(record.containers, demand.container, &ContainerGrants::name);
    GpuMask& gpus = placement.gpus.emplace_back();
    for (const GpuGrant& grant : own == record.containers.end() ? record.gpus : own->gpus) {
      if (const auto position = node.position_of(grant)) gpus.set(*position);
    }
    if (static_cast<int>(gpus.count()) != demand.count) return std::nullopt;
  }
  return node.spec() ? std::optional(placement) : std::nullopt;
}

}  // namespace

void preempt(Cycle& cycle) {
  std::set<std::pair<std::size_t, int>> hopeless;  // by kind and priority
  for (Job* job : cycle.state.queue()) {
    if (!job->waiting.empty()) consider(cycle, *job, hopeless);
  }
}

void end_preemption(Cycle& cycle, const effect::Preempt& preemption, std::size_t evicted,
                    const std::set<std::string>& protected_uids) {
  State& state = cycle.state;
  std::int64_t highest = std::numeric_limits<std::int64_t>::min();
  const Booking* last_evicted = nullptr;
  for (std::size_t number = 0; number < preemption.victims.size(); ++number) {
    const Booking* victim = state.ledger().booking(preemption.victims[number].uid);
    if (victim == nullptr) continue;
    highest = std::max<std::int64_t>(highest, victim->priority);
    if (number < evicted) last_evicted = victim;
    if (victim->phase != Phase::kVictim) continue;
    Booking changed = *victim;
    changed.preempted = number < evicted;
    changed.phase = changed.preempted ? Phase::kTerminating : Phase::kBound;
    if (changed.preempted) changed.deadline = cycle.now + kHoldTime;  // until the watch says
    state.book(*victim->uid, std::move(changed));
  }
  if (evicted == preemption.victims.size()) return;
  // A gang's members are next to each other, so only the last one hit can be half gone.
  if (last_evicted != nullptr) break_gang(state, *last_evicted, highest + 1);

  Job* job = state.job(preemption.job);
  if (job == nullptr || job->preemption != preemption.number) return;
  for (const auto& [pod, room] : preemption.reservations) {
    if (state.phase(pod.uid) == Phase::kNominated) state.release(pod.uid);
  }
  job->spared.insert(protected_uids.begin(), protected_uids.end());
  job->preempting.until = cycle.now + std::chrono::seconds(protected_uids.empty() ? 2 : 0);
}

void restore_reservations(Cycle& cycle) {
  State& state = cycle.state;
  for (auto& [uid, pod] : state.pending_pods()) {
    if (!pod.pod.reserved || pod.job == nullptr || state.phase(uid) != Phase::kWaiting) continue;
    const auto placement = placement_in(state.ledger(), pod.pod);
    if (!placement) continue;
    state.set_queued(pod);
    // That leader had the evidence.
    state.set_verdict(
        pod, verdict_from(state.ledger(), pod, std::array{placement->node}, false, cycle.now));
    Statement statement(state);
    statement.place(pod, *placement);
    statement.commit(Phase::kNominated, cycle.now);
    pod.job->preemption = state.epoch();
  }
}

}  // namespace cellshare
