#include "scheduler/actions/allocate.hpp"

#include <algorithm>

#include "scheduler/actions/call.hpp"
#include "scheduler/policy/order.hpp"
#include "scheduler/policy/start.hpp"

namespace cellshare {
namespace {

// For an earlier pod that could only be asked, and so has nothing kept for it.
constexpr auto kHeadStart = std::chrono::milliseconds(200);

class Allocator {
 public:
  Allocator(Cycle& cycle, bool thorough)
      : cycle_(cycle), state_(cycle.state), thorough_(thorough), freed_(state_.take_freed()) {}

  void consider(Job& job) {
    const bool anywhere = job.dirty || freed_.everywhere;
    if ((!anywhere && freed_.nodes.empty()) || job.waiting.empty() ||
        !job.waiting.begin()->second->queued)
      return;
    if (must_wait(job)) {
      job.dirty = true;
      return;
    }
    job.dirty = false;
    if (start_obstacle(state_, job)) return;
    for (const Unit& unit : units_of(state_, job))
      try_unit(unit, anywhere || job.starts_together());
  }

 private:
  // A large gang is not planned again for each member that kube-scheduler tries.
  bool must_wait(const Job& job) {
    const bool unheard = std::ssize(job.waiting) - job.without_verdict < job.needed();
    return !cycle_.due(job.rest_until) || (unheard && !thorough_) ||
           (freed_.empty() && !cycle_.due(job.replan_at));
  }

  void try_unit(const Unit& unit, bool anywhere) {
    Job& job = *unit.job;
    const auto kind = kind_of(unit);
    auto& failed = anywhere ? fit_nowhere_ : fit_no_freed_node_;
    if (const auto known = kind ? failed.find(*kind) : failed.end(); known != failed.end()) {
      job.obstacle = known->second;
      return;
    }
    Statement statement(state_);
    set_aside_own(statement, unit);
    Search search = cycle_.search(Evidence::kStanding);
    if (!anywhere) search.nodes = freed_.nodes;
    const bool unsure = needs_verdict(cycle_, unit);
    const auto is_heard = [](const PendingPod* each) { return each->verdict.has_value(); };

    Plan plan{Reason{Cause::kGangForming}};
    if (keeps_cleared_gpus(state_.ledger(), job) && place_as_booked(statement, unit, search)) {
      plan = {.domain = job.domain};
    } else if (!unsure || std::ranges::any_of(unit.members, is_heard) || unit.needed > 1) {
      plan = place_before_later(statement, state_, unit, search, Phase::kNominated);
      // The room that was cleared for it may be a tighter fit than a new search finds.
      if (!plan && job.count(Phase::kReserved, Phase::kNominated) > 0 &&
          place_as_booked(statement, unit, search))
        plan = {.domain = job.domain};
    } else {
      set_aside_later(statement, state_, job, Phase::kNominated);
    }
    if (plan) {
      if (has_asked_) job.call_after = cycle_.now + kHeadStart;
      return offer(cycle_, statement, unit, std::move(plan.domain));
    }
    job.replan_at = cycle_.now + pause_for_size(unit.members.size());
    job.obstacle = plan.obstacle;
    if (unsure && !ask(statement, unit, search)) return;
    if (kind) failed.emplace(*kind, *job.obstacle);
  }

  // Calls the pods, with nothing kept for them, if they might fit. True if they cannot.
  bool ask(Statement& statement, const Unit& unit, Search search) {
    Job& job = *unit.job;
    if (std::ranges::none_of(unit.members, [](const PendingPod* each) { return may_ask(*each); }))
      return false;
    if (cycle_.asks_left == 0) {
      job.dirty = true;
      cycle_.postpone();
      return false;
    }
    search.evidence = Evidence::kNone;
    job.obstacle = place_job(statement, unit, search).obstacle;
    if (job.obstacle) return true;
    if (ask_about(cycle_, statement.seats(), Evidence::kStanding)) {
      --cycle_.asks_left;
      has_asked_ = true;
    }
    return false;
  }

  Cycle& cycle_;
  State& state_;
  bool thorough_;
  const Ledger::Freed freed_;
  std::unordered_map<std::size_t, Reason> fit_nowhere_;  // by kind
  std::unordered_map<std::size_t, Reason> fit_no_freed_node_;
  bool has_asked_ = false;
};

}  // namespace

void offer(Cycle& cycle, Statement& statement, const Unit& unit, NodeSet domain) {
  Job& job = *unit.job;
  const auto seats = statement.seats();
  const bool together = unit.needed > 1;
  // A gang's seats yield to nobody, or two gangs could each take part of the other's.
  statement.commit(together ? Phase::kSeated : Phase::kOffered, cycle.now);
  for (const auto& [pod, placement] : seats) pod->call = PendingPod::Call::kWanted;
  job.obstacle.reset();
  if (!together) return;
  for (const Booking* other : job.in(Phase::kReserved, Phase::kReady)) {
    if (other->phase != Phase::kSeated) cycle.state.release(*other->uid);
  }
  job.seated = true;
  job.spreads = std::ranges::any_of(
      seats, [](const auto& seat) { return !seat.pod->pod.constraints.spreads.empty(); });
  job.launching = false;
  job.deferred.clear();
  job.domain = std::move(domain);
  job.seated_at = cycle.now;
  job.seats_end = cycle.now + cycle.rules.gang_timeout;
}

void allocate(Cycle& cycle, bool thorough) {
  if (!cycle.state.take_dirty() && !cycle.state.ledger().has_freed() && !thorough) return;
  Allocator allocator(cycle, thorough);
  for (FairQueue queue(cycle.state); Job* job = queue.next();) allocator.consider(*job);
}

}  // namespace cellshare
