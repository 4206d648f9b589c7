#include "scheduler/actions/reserve.hpp"

#include <algorithm>
#include <set>

#include "scheduler/actions/call.hpp"
#include "scheduler/placement/node_filters.hpp"
#include "scheduler/policy/order.hpp"
#include "scheduler/policy/start.hpp"
#include "scheduler/policy/starvation.hpp"

namespace cellshare {
namespace {

class Reserver {
 public:
  explicit Reserver(Cycle& cycle)
      : cycle_(cycle),
        state_(cycle.state),
        ledger_(state_.ledger()),
        earlier_turns_(std::exchange(state_.quota_turns, {})) {
    for (const auto& [id, job] : state_.keeping()) {
      if (job->count(Phase::kReserved) > 0) holders_.push_back(job);
    }
  }

  void consider(Job& job) {
    const PendingPod& first = *job.waiting.begin()->second;
    if (job.count(Phase::kReserved) > 0) count_or_release(job);
    if (job.count(Phase::kReserved, Phase::kReady) > 0 || !first.queued ||
        (!job.is_gang && !first.pod.request.wants_gpus()) || start_obstacle(state_, job) ||
        !cycle_.due(starves_at(job, cycle_.rules)))
      return forget_findings(job);
    // Only the first job that could run is judged against a quota or a limit.
    const Allowance* allowance = ledger_.quotas().find(job.ns);
    const bool judged = allowance != nullptr && !judged_.contains(allowance);
    if ((judged || may_reserve(job)) && may_search(cycle_, job.reserving) &&
        cycle_.due(job.rest_until))
      search(job, judged);
    if (judged && job.feasible) judged_.insert(allowance);
    if (judged && !job.lacks_quota.empty()) state_.quota_turns.try_emplace(job.lacks_quota, job.id);
  }

  void finish() {
    if (state_.quota_turns == earlier_turns_) return;
    state_.note_change();
    for (Job* job : earlier_turns_.empty() ? std::vector<Job*>{} : state_.queue()) {
      if (ledger_.quotas().find(job->ns) != nullptr) state_.mark_dirty(*job);
    }
  }

 private:
  static void forget_findings(Job& job) {
    job.feasible = false;
    job.lacks_quota.clear();
  }

  void count_or_release(Job& job) {
    const auto goes_first = [&](const Job& other) { return goes_before(ledger_, other, job); };
    if (has_budget(job, goes_first)) {
      ++reservations_;
      return;
    }
    for (const Booking* each : job.in(Phase::kReserved, Phase::kReserved))
      state_.release(*each->uid);
  }

  bool may_reserve(const Job& job) {
    return has_budget(job, [&](const Job& other) { return !goes_before(ledger_, job, other); });
  }

  // Beside the reservations of the jobs that `stays` is true of.
  template <typename Test>
  bool has_budget(const Job& job, Test stays) {
    if (reservations_ >= kMostReservations) return false;
    int count = 0;
    std::int64_t contested = 0;
    for (const Job* other : holders_) {
      if (other == &job || other->count(Phase::kReserved) == 0 || !stays(*other)) continue;
      ++count;
      if (std::min(job.needed_share(), other->needed_share()) > kWholeGpu &&
          cycle_.now < other->waiting.begin()->second->since + kLongWait && competes(job, *other))
        contested += other->needed_share();
    }
    return count < kMostReservations &&
           (contested == 0 || (contested + job.needed_share()) * kReservedPart <= capacity());
  }

  // Whether the job could use a node that the holder has reserved. One of them stands for all.
  bool competes(const Job& job, const Job& holder) const {
    const auto is_reserved = [](const auto& each) {
      return each.second->phase == Phase::kReserved;
    };
    const Node& node =
        ledger_.node(std::ranges::find_if(holder.bookings, is_reserved)->second->node);
    const Pod& pod = job.waiting.begin()->second->pod;
    return node.spec() && !spec_obstacle(pod.constraints, *node.spec()) &&
           (node.gpus().empty() || Fit(ledger_, pod).right_model(node.summary().model));
  }

  std::int64_t capacity() {
    if (capacity_ > 0) return capacity_;
    for (const Node& node : ledger_.nodes())
      capacity_ += std::int64_t{node.summary().healthy_gpus} * kWholeGpu;
    return capacity_;
  }

  void search(Job& job, bool judged) {
    const Unit unit = units_of(state_, job).front();
    const auto kind = kind_of(unit);
    const bool known = kind && hopeless_.contains(*kind);
    if (!known && cycle_.searches_left == 0) return cycle_.postpone();
    forget_findings(job);
    if (!known) {
      --cycle_.searches_left;
      if (!find_room(unit, judged) && kind) hopeless_.insert(*kind);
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
      if (may_reserve(job)) commit(statement, job, std::move(plan.domain));
      return true;
    }
    for (const Allowance* each = judged ? ledger_.quotas().find(job.ns) : nullptr;
         each != nullptr && !job.feasible; each = each->above()) {
      for (const auto& [uid, other] : ledger_.bookings()) {
        if (other.has_gpus() && other.job != &job && ledger_.quotas().applies(each, other.ns))
          statement.set_aside(&other);
      }
      const std::size_t before = statement.mark();
      job.feasible =
          !place_job(statement, unit, cycle_.search(Evidence::kStanding, &rule)).obstacle;
      if (job.feasible) job.lacks_quota = each->holder();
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
    if (std::ranges::count(holders_, &job) == 0) holders_.push_back(&job);
  }

  Cycle& cycle_;
  State& state_;
  const Ledger& ledger_;
  const std::map<std::string, std::string, std::less<>> earlier_turns_;
  std::vector<const Job*> holders_;
  std::int64_t capacity_ = 0;
  std::set<const Allowance*> judged_;
  std::unordered_set<std::size_t> hopeless_;  // by kind
  int reservations_ = 0;
};

}  // namespace

void reserve(Cycle& cycle) {
  Reserver reserver(cycle);
  for (FairQueue queue(cycle.state); Job* job = queue.next();) reserver.consider(*job);
  reserver.finish();
}

}  // namespace cellshare
