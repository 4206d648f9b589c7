#include "scheduler/actions/preempt.hpp"

#include <algorithm>

#include "scheduler/actions/call.hpp"
#include "scheduler/actions/consolidate.hpp"
#include "scheduler/actions/expire.hpp"
#include "scheduler/actions/gang_life.hpp"
#include "scheduler/actions/make_room.hpp"
#include "scheduler/policy/eviction.hpp"
#include "scheduler/policy/order.hpp"
#include "scheduler/policy/start.hpp"

namespace cellshare {
namespace {

enum class Outcome { kDone, kUnsure, kHopeless };

// The order sees neither which GPUs are at stake nor a child's guarantee beyond its parent's, so a
// borrower's reservation can be ahead of a job that is owed that very room.
void set_aside_borrowed(Statement& statement, const Job& job, const Guarantees& guarantees) {
  for (const auto& [id, other] : statement.state().keeping()) {
    if (other->turn.outranks(job.turn) || !guarantees.overrides_reservation(*other)) continue;
    for (const Booking* each : other->in(Phase::kReserved, Phase::kReserved))
      statement.set_aside(each);
  }
}

NodeSet nodes_with(const Ledger& ledger, const GpuKind& kind) {
  NodeSet nodes = ledger.all_nodes();
  std::erase_if(nodes, [&](NodeId id) {
    return std::ranges::none_of(ledger.node(id).gpus(),
                                [&](const Device& gpu) { return GpuKind::of(gpu) == kind; });
  });
  return nodes;
}

// First for GPUs like the victims' own, and then for each kind that is owed.
Plan place_fairly(Cycle& cycle, Statement& statement, const Unit& unit, std::int64_t below,
                  Evidence evidence, Guarantees& guarantees) {
  const std::size_t start = statement.mark();
  const Ledger& ledger = statement.ledger();
  const auto place_for = [&](std::optional<GpuKind> kind) {
    statement.roll_back(start);
    guarantees.expect(kind);
    const Eviction eviction(*unit.job, below, unit.job->spared, cycle.now, &guarantees);
    const NodeSet nodes = kind ? nodes_with(ledger, *kind) : NodeSet{};
    Search search = cycle.search(evidence, &eviction);
    if (kind) search.nodes = nodes;
    Plan plan = place_within_allowance(statement, cycle.state, unit, search);
    return !plan || guarantees.justifies(statement, below) ? plan
                                                           : Plan{Reason{Cause::kGangNoRoom}};
  };
  Plan plan = place_for(std::nullopt);
  if (plan) return plan;
  for (const GpuKind& kind : guarantees.kinds_owed()) {
    if (Plan of_kind = place_for(kind)) return of_kind;
  }
  return plan;
}

// With `fairly`, as the teams' guarantees have it.
Outcome evict_for(Cycle& cycle, const Unit& unit, std::int64_t below, bool fairly) {
  Job& job = *unit.job;
  Statement statement(cycle.state);
  set_aside_own(statement, unit);
  std::optional<Guarantees> guarantees;
  if (fairly) {
    guarantees.emplace(statement.ledger(), unit, cycle.rules.min_runtime, cycle.now);
    set_aside_borrowed(statement, job, *guarantees);
  }
  const std::size_t start = statement.mark();
  const auto place_on = [&](Evidence evidence) {
    statement.roll_back(start);
    if (fairly) return place_fairly(cycle, statement, unit, below, evidence, *guarantees);
    const Eviction eviction(job, below, job.spared, cycle.now);
    return place_within_allowance(statement, cycle.state, unit, cycle.search(evidence, &eviction));
  };
  if (Plan plan = place_on(Evidence::kFresh)) {
    nominate(cycle, statement, unit, std::move(plan.domain), effect::Motive::kReclaim);
    return Outcome::kDone;
  }
  if (fairly) job.preempting.ripe = std::min(job.preempting.ripe, guarantees->ripe());
  if (!needs_verdict(cycle, unit) || !place_on(Evidence::kNone)) return Outcome::kHopeless;
  ask_about(cycle, statement.seats(), Evidence::kFresh);
  return Outcome::kUnsure;
}

// The least harm first. A higher priority breaks a guarantee only if nothing else will do.
Outcome search_for(Cycle& cycle, const Unit& unit, int priority) {
  const Ledger& ledger = cycle.state.ledger();
  const bool has_lower = ledger.has_priority_below(priority);
  if (ledger.has_movable_pods() && move_for(cycle, unit, priority)) return Outcome::kDone;
  if (ledger.teams().has_guarantees() &&
      (has_lower || Guarantees::may_be_owed(ledger, *unit.job))) {
    const Outcome outcome = evict_for(cycle, unit, priority, true);
    if (outcome != Outcome::kHopeless) return outcome;
  }
  return has_lower ? evict_for(cycle, unit, priority, false) : Outcome::kHopeless;
}

void consider(Cycle& cycle, Job& job, std::set<std::pair<std::size_t, int>>& hopeless) {
  const Ledger& ledger = cycle.state.ledger();
  const PendingPod& first = *job.waiting.begin()->second;
  if (!first.queued || job.seated ||
      !(ledger.has_priority_below(first.pod.priority) || ledger.has_movable_pods() ||
        Guarantees::may_be_owed(ledger, job)) ||
      !may_search(cycle, job.preempting) || !cycle.due(job.rest_until) ||
      start_obstacle(cycle.state, job) ||
      (job.starts_together() && job.count(Phase::kNominated) > 0))
    return;
  // While kube-scheduler preempts for it, it takes only the room of pods that are leaving.
  const bool may_evict = cycle.due(job.evict_after);
  job.preempting.ripe = kNever;
  bool searched = false;
  bool in_vain = true;
  for (const Unit& unit : units_of(cycle.state, job)) {
    const auto priority = evicting_priority(unit);
    if (!priority || cycle.state.phase(unit.members.front()->pod.ref.uid) == Phase::kNominated)
      continue;
    const auto kind = may_evict ? kind_of(unit) : std::nullopt;
    if (!kind || !hopeless.contains({*kind, *priority})) {
      if (cycle.searches_left == 0 && !searched) {
        job.preempting.epoch = 0;
        return cycle.postpone();
      }
      if (cycle.searches_left == 0) break;
      --cycle.searches_left;
      const Outcome outcome =
          may_evict ? search_for(cycle, unit, *priority)
                    : evict_for(cycle, unit, std::numeric_limits<std::int64_t>::min(), false);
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

std::optional<Placement> placement_in(const Ledger& ledger, const Pod& pod,
                                      const Allocation& record) {
  Placement placement{ledger.find(record.node)};
  const Node& node = ledger.node(placement.node);
  const bool by_plugin = pod.request.in_vendor_form() && record.gpus.empty();
  for (const Demand& demand : pod.request.demands) {
    const auto own = std::ranges::find(record.containers, demand.container, &ContainerGrants::name);
    GpuMask& gpus = placement.gpus.emplace_back();
    for (const GpuGrant& grant : own == record.containers.end() ? record.gpus : own->gpus) {
      const auto position = node.position_of(grant);
      if (position && Fit::serves(node, *position, demand)) gpus.set(*position);
    }
    if (!by_plugin && static_cast<int>(gpus.count()) != demand.count) return std::nullopt;
  }
  return node.spec() ? std::optional(placement) : std::nullopt;
}

}  // namespace

void preempt(Cycle& cycle) {
  std::set<std::pair<std::size_t, int>> hopeless;  // by kind and priority
  for (FairQueue queue(cycle.state); Job* job = queue.next();) {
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

bool restore_room(Cycle& cycle, PendingPod& pod, const Allocation& record, Phase phase) {
  State& state = cycle.state;
  if (pod.job == nullptr || state.phase(pod.pod.ref.uid) != Phase::kWaiting) return false;
  const auto placement = placement_in(state.ledger(), pod.pod, record);
  if (!placement) return false;
  state.set_queued(pod);
  // That leader had the evidence.
  state.set_verdict(
      pod, verdict_from(state.ledger(), pod, std::array{placement->node}, false, cycle.now));
  Statement statement(state);
  statement.place(pod, *placement);
  statement.commit(phase, cycle.now);
  return true;
}

void restore_reservations(Cycle& cycle) {
  for (auto& [uid, pod] : cycle.state.pending_pods()) {
    if (pod.pod.reserved && restore_room(cycle, pod, *pod.pod.reserved, Phase::kNominated))
      pod.job->preemption = cycle.state.epoch();
  }
}

}  // namespace cellshare
