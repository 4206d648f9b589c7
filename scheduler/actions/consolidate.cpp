#include "scheduler/actions/consolidate.hpp"

#include <algorithm>
#include <deque>

#include "scheduler/actions/call.hpp"
#include "scheduler/actions/make_room.hpp"
#include "scheduler/policy/moving.hpp"

namespace cellshare {
namespace {

constexpr int kMostTries = 8;
// From when the moved pod has ended. A Job backs off before it makes the next one.
constexpr auto kTimeToReplace = std::chrono::minutes(2);

std::string vacancy_of(const std::string& uid) {
  return "after " + uid;
}

// Stands in for a pod that does not exist yet.
struct Replacement {
  Job job;
  PendingPod pod;
};

// Room for one GPU mostly comes by itself before long, and for a part of one all the more.
Time moves_at(const Job& job, const Rules& rules) {
  const std::int64_t share = job.needed_share();
  const int periods = share > kWholeGpu ? 0 : share == kWholeGpu ? 2 : 10;
  return job.waiting.begin()->second->since + periods * rules.reserve_after;
}

// Such a pod takes what is going spare, and is owed no more.
bool books_nothing(const PendingPod* member) {
  const Request& request = member->pod.request;
  return request.wants_gpus() && request.total_share() == 0 &&
         std::ranges::none_of(request.demands, &Demand::states_memory);
}

// Moves make no room; they only gather what is free.
bool has_enough_free(const Ledger& ledger, const Unit& unit) {
  std::int64_t free = 0;
  for (const Node& node : ledger.nodes()) {
    if (!node.summary().open) continue;
    for (const Device& gpu : node.gpus())
      free += gpu.healthy ? kWholeGpu - gpu.booked.sum.share : 0;
  }
  return free >= (unit.needed > 1 ? unit.job->needed_share()
                                  : unit.members.front()->pod.request.total_share());
}

// Finds free room for the replacements of the displaced pods, and leaves the statement as it was.
// Returns the first pod that has none, or null.
const Booking* plan_moves(Cycle& cycle, Statement& statement,
                          std::map<std::string, State::Move>& moves) {
  const Ledger& ledger = statement.ledger();
  Bookings pods = statement.displaced();
  std::erase_if(pods, [&](const Booking* each) { return each->is_leaving(cycle.now); });
  std::ranges::stable_sort(pods, std::greater{}, [](const Booking* each) {
    return std::pair(each->movable->request.total_share(), each->host.cpu_milli);
  });
  const std::size_t before = statement.mark();
  std::deque<Replacement> replacements;
  const auto is_stuck = [&](const Booking* moved) {
    auto& [job, pod] = replacements.emplace_back();
    pod = {.pod = *moved->movable, .job = &job};
    NodeSet nodes = ledger.all_nodes();
    std::erase(nodes, ledger.find(pod.pod.moved_from));
    Search search = cycle.search(Evidence::kStanding);
    search.nodes = nodes;
    if (!place_job(statement, {&job, {&pod}}, search)) return true;
    const Placement placement = statement.seats(before).back().placement;
    moves[*moved->uid] = {moved->movable, ledger.node(moved->node).spec()->name, placement,
                          ledger.node(placement.node).spec()};
    return false;
  };
  const auto stuck = std::ranges::find_if(pods, is_stuck);
  statement.roll_back(before);
  return stuck == pods.end() ? nullptr : *stuck;
}

void keep_room(Cycle& cycle, const std::string& uid, State::Move move) {
  State& state = cycle.state;
  Booking vacancy =
      booking_of({.pod = *move.pod}, state.ledger().node(move.placement.node), move.placement);
  vacancy.phase = Phase::kVacant;
  vacancy.deadline = cycle.now + kTimeToReplace;
  state.book(vacancy_of(uid), std::move(vacancy));
  state.moves[uid] = std::move(move);
}

}  // namespace

bool move_for(Cycle& cycle, const Unit& unit, int priority) {
  Job& job = *unit.job;
  if (const Time due = moves_at(job, cycle.rules); cycle.now < due) {
    job.preempting.ripe = std::min(job.preempting.ripe, due);
    return false;
  }
  if (std::ranges::any_of(unit.members, books_nothing) ||
      !has_enough_free(cycle.state.ledger(), unit))
    return false;
  Statement statement(cycle.state);
  set_aside_own(statement, unit);
  set_aside_later(statement, cycle.state, job, Phase::kReserved);
  // A place that is kept for a pod to come is not free, least of all for another replacement.
  for (const auto& [id, other] : cycle.state.keeping()) {
    if (other == &job) continue;
    for (const Booking* each : other->in(Phase::kVacant, Phase::kVacant)) statement.put_back(each);
  }
  Moving rule(statement.ledger(), job, priority, cycle.rules.min_runtime, cycle.now);
  job.preempting.ripe = std::min(job.preempting.ripe, rule.ripe());
  const std::size_t start = statement.mark();
  for (int tries = 0; tries < kMostTries && !rule.empty(); ++tries) {
    Plan plan = place_job(statement, unit, cycle.search(Evidence::kFresh, &rule));
    if (!plan) {
      if (needs_verdict(cycle, unit) &&
          place_job(statement, unit, cycle.search(Evidence::kNone, &rule)))
        ask_about(cycle, statement.seats(), Evidence::kFresh);
      return false;
    }
    std::map<std::string, State::Move> moves;
    if (const Booking* stuck = plan_moves(cycle, statement, moves)) {
      statement.roll_back(start);
      rule.spare(stuck);
      continue;
    }
    nominate(cycle, statement, unit, std::move(plan.domain), effect::Motive::kMove);
    for (auto& [uid, move] : moves) keep_room(cycle, uid, std::move(move));
    return true;
  }
  return false;
}

void inherit_room(State& state, PendingPod& pod, Time now) {
  const auto found = std::ranges::find_if(state.moves, [&](const auto& each) {
    const Pod& moved = *each.second.pod;
    return moved.controller == pod.pod.controller && shape_of(moved) == pod.shape;
  });
  if (found == state.moves.end() || pod.job == nullptr || pod.job->is_gang) return;
  const auto entry = state.moves.extract(found);
  const State::Move& move = entry.mapped();
  state.release(vacancy_of(entry.key()));
  pod.moved_from = move.from;
  pod.placement = move.placement;
  pod.placed_on = move.placed_on;
  if (!placement_stands(state.ledger(), pod)) return;
  state.set_queued(pod);
  Statement statement(state);
  statement.place(pod, move.placement);
  statement.commit(Phase::kNominated, now);
  pod.job->preemption = state.epoch();
}

void tend_moves(Cycle& cycle) {
  State& state = cycle.state;
  std::erase_if(state.moves, [&](const auto& each) {
    const Booking* moved = state.ledger().booking(each.first);
    const Booking* vacancy = state.ledger().booking(vacancy_of(each.first));
    if (vacancy == nullptr) return true;
    if (moved == nullptr) return false;
    if (moved->phase == Phase::kBound) {
      state.release(vacancy_of(each.first));
      return true;
    }
    if (moved->deletion_seen && vacancy->deadline < moved->deadline + kTimeToReplace)
      state.set_phase(*vacancy, Phase::kVacant, moved->deadline + kTimeToReplace);
    return false;
  });
}

}  // namespace cellshare
