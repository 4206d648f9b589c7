#include "scheduler/actions/make_room.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <tuple>

#include "scheduler/actions/allocate.hpp"
#include "scheduler/policy/eviction.hpp"

namespace cellshare {
namespace {

// Each try at sparing some pods is a whole search, which grows with the unit's members.
constexpr std::size_t kMostSparingTries = 128;
constexpr std::size_t kMostSparingWork = 4096;

// The pods under the allowance that may go, the cheapest first, and one for each gang.
Bookings pods_under(const Ledger& ledger, const Allowance* allowance, const Displacement& rule) {
  std::vector<std::pair<Harm, const Booking*>> found;
  std::set<const Job*> gangs;
  for (const auto& [uid, pod] : ledger.bookings()) {
    if (!pod.has_gpus() || pod.aside || !ledger.quotas().applies(allowance, pod.ns)) continue;
    const auto cost = rule.cost(pod);
    if (cost && (cost->gang == nullptr || gangs.insert(cost->gang).second))
      found.emplace_back(cost->harm, &pod);
  }
  std::ranges::sort(found, [](const auto& a, const auto& b) {
    return std::tie(a.first, b.second->started, *a.second->uid) <
           std::tie(b.first, a.second->started, *b.second->uid);
  });
  Bookings pods;
  for (const auto& [harm, pod] : found) pods.push_back(pod);
  return pods;
}

// For an earlier job, which may be waiting for these same pods: none is evicted to pay for that.
bool is_reserved(const State& state, const Allowance* allowance) {
  const auto counts = [](const Booking* each) { return !each->aside; };
  return std::ranges::any_of(state.keeping(), [&](const auto& each) {
    const Job& job = *each.second;
    return job.count(Phase::kReserved) > 0 && state.ledger().quotas().applies(allowance, job.ns) &&
           std::ranges::any_of(job.in(Phase::kReserved, Phase::kReserved), counts);
  });
}

class Relief {
 public:
  Relief(Statement& statement, const State& state, const Unit& unit, const Search& search)
      : statement_(statement), state_(state), unit_(unit), search_(search) {}

  Plan without(std::span<const Booking* const> pods) {
    const Displacement& rule = *search_.displacement;
    statement_.roll_back(start_);
    for (const Booking* pod : pods) {
      if (pod->aside || rule.one_too_many({pod}) != nullptr) continue;
      for (const Booking* each : rule.going_with(*pod)) statement_.displace(each);
    }
    return place_before_later(statement_, state_, unit_, search_);
  }

  // It fits without all of them.
  Plan without_fewest(Bookings pods) {
    const auto is_too_few = [&](std::size_t count) {
      return !without(std::span(pods).first(count));
    };
    const auto counts = std::views::iota(std::size_t{1}, pods.size());
    pods.resize(1 + (std::ranges::partition_point(counts, is_too_few) - counts.begin()));
    // The last is needed, and may be enough in place of earlier ones.
    spare(pods, 0, std::ssize(pods) - 1);
    return without(pods);
  }

 private:
  // Drops those from `first` to `last` that it fits beside, the dearest first. It goes by halves,
  // since thousands may be of no use, as when the limit is that of another model.
  void spare(Bookings& pods, std::ptrdiff_t first, std::ptrdiff_t last) {
    if (first == last || tries_left_ == 0) return;
    --tries_left_;
    Bookings fewer = pods;
    fewer.erase(fewer.begin() + first, fewer.begin() + last);
    if (without(fewer)) {
      pods = std::move(fewer);
    } else if (last - first > 1) {
      spare(pods, std::midpoint(first, last), last);
      spare(pods, first, std::midpoint(first, last));
    }
  }

  Statement& statement_;
  const State& state_;
  const Unit& unit_;
  const Search& search_;
  const std::size_t start_ = statement_.mark();
  std::size_t tries_left_ = std::min(kMostSparingTries, kMostSparingWork / unit_.needed);
};

}  // namespace

Plan place_within_allowance(Statement& statement, const State& state, const Unit& unit,
                            const Search& search) {
  const Ledger& ledger = state.ledger();
  Relief relief(statement, state, unit, search);
  Plan plan = relief.without({});
  for (const Allowance* each = ledger.quotas().find(unit.job->ns);
       !plan && each != nullptr && !is_reserved(state, each); each = each->above()) {
    Bookings pods = pods_under(ledger, each, *search.displacement);
    if (!pods.empty() && relief.without(pods)) return relief.without_fewest(std::move(pods));
    plan = relief.without({});
  }
  return plan;
}

void nominate(Cycle& cycle, Statement& statement, const Unit& unit, NodeSet domain,
              effect::Motive of_equals) {
  if (statement.displaced().empty()) return offer(cycle, statement, unit, std::move(domain));
  Job& job = *unit.job;
  effect::Preempt preemption{job.id, cycle.state.epoch()};
  const int priority = evicting_priority(unit).value_or(0);
  bool inherits = false;
  for (const Booking* victim : statement.displaced()) {
    inherits = inherits || victim->preempted || victim->phase == Phase::kVictim;
    if (victim->phase == Phase::kVictim) preemption.counted_on.push_back(*victim->uid);
    if (victim->is_leaving(cycle.now)) continue;
    preemption.victims.push_back(victim->ref());
    const bool is_lower = of_equals != effect::Motive::kMove && victim->priority < priority;
    preemption.motives[*victim->uid] = is_lower ? effect::Motive::kPriority : of_equals;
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

}  // namespace cellshare
