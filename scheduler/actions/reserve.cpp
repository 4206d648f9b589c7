#include "scheduler/actions/reserve.hpp"

#include <algorithm>
#include <set>

#include "scheduler/actions/call.hpp"
#include "scheduler/placement/node_filters.hpp"
#include "scheduler/policy/start.hpp"
#include "scheduler/policy/starvation.hpp"

namespace cellshare {
namespace {

class Reserver {
 public:
  explicit Reserver(Cycle& cycle)
      : cycle_(cycle), state_(cycle.state), earlier_turns_(std::exchange(state_.quota_turns, {})) {}

  void consider(Job& job) {
    const PendingPod& first = *job.waiting.begin()->second;
    const std::string& ns = first.pod.ref.ns;
    if (job.count(Phase::kReserved) > 0 && ++reservations_ > kMostReservations) {
      for (const Booking* each : job.in(Phase::kReserved, Phase::kReserved))
        state_.release(*each->uid);
    }
    if (job.count(Phase::kReserved, Phase::kReady) > 0 || !first.queued ||
        (!job.is_gang && !first.pod.request.wants_gpus()) || start_obstacle(state_, job) ||
        !cycle_.due(starves_at(job, cycle_.rules))) {
      job.feasible = job.lacks_quota = false;
      return;
    }
    // Only a namespace's first job that could run is judged against its quota.
    const bool judged = state_.ledger().quotas().find(ns) != nullptr && !judged_.contains(ns);
    if ((judged || reservations_ < kMostReservations) && may_search(cycle_, job.reserving) &&
        cycle_.due(job.rest_until))
      search(job, judged);
    if (judged && job.feasible) judged_.insert(ns);
    if (judged && job.lacks_quota) state_.quota_turns[ns] = job.turn;
  }

  void finish() {
    if (state_.quota_turns == earlier_turns_) return;
    state_.note_change();
    for (Job* job : state_.queue()) {
      if (earlier_turns_.contains(job->waiting.begin()->second->pod.ref.ns))
        state_.mark_dirty(*job);
    }
  }

 private:
  void search(Job& job, bool judged) {
    const Unit unit = units_of(state_, job).front();
    const auto kind = kind_of(unit);
    if (!kind || !hopeless_.contains(*kind)) {
      if (cycle_.searches_left == 0) return cycle_.postpone();
      --cycle_.searches_left;
      job.feasible = job.lacks_quota = false;
      if (!find_room(unit, judged) && kind) hopeless_.insert(*kind);
    } else {
      job.feasible = job.lacks_quota = false;
    }
    const bool reserved = job.count(Phase::kReserved) > 0;
    const bool timed = !job.feasible && !job.outlasting.empty();
    if (timed) job.outlasting.clear();
    note_search(cycle_, job.reserving, !reserved, timed);
  }

  // False if it could not run, whatever kube-scheduler says.
  bool find_room(const Unit& unit, bool judged) {
    Job& job = *unit.job;
    Statement statement(state_);
    set_aside_own(statement, unit);
    set_aside_later(statement, state_, job, Phase::kReserved);
    const Outwaiting rule(job, cycle_.now);
    if (Plan plan = place_job(statement, unit, cycle_.search(Evidence::kStanding, &rule))) {
      job.feasible = true;
      if (reservations_ < kMostReservations) commit(statement, job, std::move(plan.domain));
      return true;
    }
    if (judged) {
      const std::string& ns = unit.members.front()->pod.ref.ns;
      for (const auto& [uid, other] : state_.ledger().bookings()) {
        if (other.ns == ns && other.has_gpus() && other.job != &job) statement.set_aside(&other);
      }
      const std::size_t before = statement.mark();
      job.feasible = job.lacks_quota =
          !place_job(statement, unit, cycle_.search(Evidence::kStanding, &rule)).obstacle;
      statement.roll_back(before);
    }
    return job.feasible || (needs_verdict(cycle_, unit) && ask(statement, unit, rule));
  }

  bool ask(Statement& statement, const Unit& unit, const Outwaiting& rule) {
    const std::size_t before = statement.mark();
    if (!place_job(statement, unit, cycle_.search(Evidence::kNone, &rule))) return false;
    auto seats = statement.seats(before);
    statement.roll_back(0);
    // kube-scheduler gives no verdict on a node that lacks the CPU or memory now.
    std::erase_if(seats, [&](const Statement::Seat& seat) {
      return host_obstacle(seat.pod->pod, state_.ledger().node(seat.placement.node)).has_value();
    });
    ask_about(cycle_, seats, Evidence::kStanding);
    return true;
  }

  void commit(Statement& statement, Job& job, NodeSet domain) {
    for (const Booking* each : statement.displaced()) {
      if (!each->is_leaving(cycle_.now)) job.outlasting.insert(*each->uid);
    }
    statement.commit(Phase::kReserved, cycle_.now,
                     cycle_.now + reservation_time(job, cycle_.rules));
    job.domain = std::move(domain);
    ++job.reservations_made;
    ++reservations_;
  }

  Cycle& cycle_;
  State& state_;
  const std::map<std::string, Turn, std::less<>> earlier_turns_;
  std::set<std::string> judged_;
  std::unordered_set<std::size_t> hopeless_;  // by kind
  int reservations_ = 0;
};

}  // namespace

void reserve(Cycle& cycle) {
  Reserver reserver(cycle);
  for (Job* job : cycle.state.queue()) reserver.consider(*job);
  reserver.finish();
}

}  // namespace cellshare
