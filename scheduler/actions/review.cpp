#include "scheduler/actions/review.hpp"

#include <algorithm>
#include <set>

#include "scheduler/actions/call.hpp"
#include "scheduler/actions/seats.hpp"
#include "scheduler/placement/node_filters.hpp"
#include "scheduler/policy/start.hpp"

namespace cellshare {
namespace {

constexpr auto kAskAgainAfter = std::chrono::minutes(1);
constexpr auto kWriteAgainAfter = std::chrono::seconds(10);

// For room that was free when it was given.
bool can_still_come(const Cycle& cycle, const PendingPod& pod) {
  const Ledger& ledger = cycle.state.ledger();
  const Node& node = ledger.node(pod.placement.node);
  if (!placement_stands(ledger, pod) || spec_obstacle(pod.pod.constraints, *node.spec()) ||
      host_obstacle(pod.pod, node))
    return false;
  const GpuMask gpus = pod.placement.all_gpus();
  for (std::size_t position = 0; position < node.gpus().size(); ++position) {
    if (gpus[position] && (node.closed() || !node.gpus()[position].healthy)) return false;
  }
  return true;
}

// Whether the unit would fit as reserved, once the pods that it waits for have gone.
bool can_still_be_met(Cycle& cycle, const Unit& unit, Phase phase) {
  Job& job = *unit.job;
  const Ledger& ledger = cycle.state.ledger();
  Statement statement(cycle.state);
  std::set<NodeId> nodes;
  for (const PendingPod* member : unit.members) {
    if (const Booking* own = ledger.booking(member->pod.ref.uid)) nodes.insert(own->node);
  }
  set_aside_own(statement, unit);
  set_aside_later(statement, cycle.state, job);
  for (const NodeId id : nodes) {
    const auto bookings = ledger.node(id).bookings();
    for (const Booking* other : Bookings(bookings.begin(), bookings.end())) {
      const bool may_end = phase == Phase::kReserved && other->phase >= Phase::kHeld &&
                           other->phase < Phase::kTerminating && other->job != &job;
      if (!may_end && !other->is_leaving(cycle.now)) continue;
      statement.set_aside(other);
      if (other->phase == Phase::kTerminating)
        job.review_by = std::min(job.review_by, other->deadline);
    }
  }
  // Victims elsewhere give their quota back.
  const std::string& ns = unit.members.front()->pod.ref.ns;
  if (place_as_booked(statement, unit, cycle.search(Evidence::kStanding))) return true;
  if (ledger.quotas().find(ns) == nullptr) return false;
  for (const auto& [uid, other] : ledger.bookings()) {
    if (other.is_leaving(cycle.now)) statement.set_aside(&other);
  }
  return place_as_booked(statement, unit, cycle.search(Evidence::kStanding));
}

// A claim can be deleted, and only a call that goes unanswered shows that.
void keep_verdict_recent(Cycle& cycle, PendingPod& pod) {
  const Ledger& ledger = cycle.state.ledger();
  if (!pod.pod.constraints.opaque() || !pod.verdict || !may_ask(pod)) return;
  const Time stale = pod.verdict->given + kAskAgainAfter;
  if (cycle.now < stale) {
    pod.job->review_by = std::min(pod.job->review_by, stale);
  } else if (!host_obstacle(pod.pod, ledger.node(pod.placement.node))) {
    pod.call = PendingPod::Call::kWanted;
  }
}

void review_job(Cycle& cycle, Job& job) {
  State& state = cycle.state;
  for (const Booking* each : job.in(Phase::kOffered, Phase::kSeated)) {
    PendingPod& pod = *state.pending(*each->uid);
    if (can_still_come(cycle, pod)) continue;
    if (job.seated) return unseat(state, job);
    pod.call = PendingPod::Call::kNone;
    state.release(pod.pod.ref.uid);
  }
  if (job.count(Phase::kReserved, Phase::kNominated) == 0) return;
  const bool may_start = !start_obstacle(state, job);
  for (const Unit& unit : units_of(state, job)) {
    std::vector<PendingPod*> keeping;
    Phase phase = Phase::kWaiting;
    for (PendingPod* member : unit.members) {
      const Phase own = state.phase(member->pod.ref.uid);
      if (own != Phase::kReserved && own != Phase::kNominated) continue;
      keeping.push_back(member);
      phase = own;
    }
    const bool holds = !keeping.empty() && may_start && can_still_be_met(cycle, unit, phase);
    for (PendingPod* member : keeping) {
      holds ? keep_verdict_recent(cycle, *member) : state.release(member->pod.ref.uid);
    }
  }
}

}  // namespace

void review(Cycle& cycle) {
  std::vector<Job*> jobs;
  for (const auto& [id, job] : cycle.state.keeping()) jobs.push_back(job);
  std::ranges::sort(jobs, {}, &Job::turn);
  for (Job* job : jobs) {
    const bool stale = job->reviewed != cycle.state.epoch() || cycle.due(job->review_by);
    if (!stale || job->waiting.empty() || !cycle.due(job->review_after)) continue;
    job->review_by = kNever;
    review_job(cycle, *job);
    job->reviewed = cycle.state.epoch();
    job->review_after = cycle.now + pause_for_size(job->waiting.size());
    cycle.due(job->review_by);
  }
}

void tidy_pods(Cycle& cycle) {
  for (auto& [uid, each] : cycle.state.pending_pods()) {
    const bool stranded = each.job == nullptr && each.pod.gated;
    const bool stale = each.pod.reserved && cycle.state.phase(uid) < Phase::kNominated;
    if (!(stranded || stale) || !cycle.due(each.next_write)) continue;
    if (stranded) cycle.effects.emplace_back(effect::Call{each.pod.ref, true});
    if (stale) cycle.effects.emplace_back(effect::Unreserve{each.pod.ref});
    each.next_write = cycle.now + kWriteAgainAfter;
    cycle.due(each.next_write);
  }
}

}  // namespace cellshare
