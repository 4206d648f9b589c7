#include "scheduler/actions/cycle.hpp"

#include <algorithm>

#include "scheduler/policy/guarantees.hpp"
#include "scheduler/policy/order.hpp"

namespace cellshare {
namespace {

void set_aside_uncleared(Trial& trial, const State& state, const Job& job, Phase last) {
  const bool has_evicted = job.has_evicted();
  for (const auto& [id, other] : state.keeping()) {
    // Room that is free went to the team whose turn it was, and its use counts from then on.
    const bool only_reserved = other->has_evicted() || are_rivals(state.ledger(), job, *other);
    if (only_reserved && other->count(Phase::kVacant, Phase::kReserved) == 0) continue;
    if (goes_before(state.ledger(), job, *other)) {
      const Phase upto = only_reserved ? Phase::kReserved : last;
      for (const Booking* each : other->in(Phase::kVacant, upto)) trial.set_aside(each);
    } else if (has_evicted && other != &job) {
      for (const Booking* each : other->in(Phase::kReserved, Phase::kReserved))
        trial.set_aside(each);
    }
  }
}

// With GPUs. One that a higher member brought in could be evicted in turn.
const PendingPod& lowest_member(const Job& job) {
  const auto wants_gpus = [](const auto& each) { return each.second->pod.request.wants_gpus(); };
  const auto lowest = std::find_if(job.waiting.rbegin(), job.waiting.rend(), wants_gpus);
  return lowest == job.waiting.rend() ? *job.waiting.begin()->second : *lowest->second;
}

// Only for a job that could evict the other once it ran, or the victims would go in vain.
void set_aside_cleared(Trial& trial, const State& state, const Job& job, Phase last) {
  for (const auto& [id, other] : state.keeping()) {
    if (!other->has_evicted() || !job.turn.outranks(other->turn) || job.waiting.empty()) continue;
    const PendingPod& lowest = lowest_member(job);
    if (!lowest.pod.may_preempt || !lowest.turn.outranks(other->turn)) continue;
    for (const Booking* each : other->in(Phase::kNominated, last)) trial.set_aside(each);
  }
}

}  // namespace

void set_aside_own(Trial& trial, const Unit& unit) {
  if (unit.job->count(Phase::kVacant, Phase::kReady) == 0) return;
  for (const PendingPod* member : unit.members)
    trial.set_aside(trial.ledger().booking(member->pod.ref.uid));
  for (const Booking* vacancy : unit.job->in(Phase::kVacant, Phase::kVacant))
    trial.set_aside(vacancy);
}

void set_aside_later(Trial& trial, const State& state, const Job& job, Phase last) {
  set_aside_uncleared(trial, state, job, last);
  set_aside_cleared(trial, state, job, last);
}

Plan place_before_later(Statement& statement, const State& state, const Unit& unit,
                        const Search& search, Phase last) {
  set_aside_uncleared(statement, state, *unit.job, last);
  Plan plan = place_job(statement, unit, search);
  if (plan) return plan;
  const std::size_t before = statement.mark();
  set_aside_cleared(statement, state, *unit.job, last);
  return statement.mark() > before ? place_job(statement, unit, search) : plan;
}

void set_aside_reservations(Trial& trial, const State& state) {
  for (const auto& [id, job] : state.keeping()) {
    for (const Booking* each : job->in(Phase::kVacant, Phase::kOffered)) trial.set_aside(each);
  }
}

bool keeps_cleared_gpus(const Ledger& ledger, const Job& job) {
  return job.has_evicted() && Guarantees::name_models(ledger, job);
}

std::optional<std::size_t> kind_of(const Unit& unit) {
  const Job& job = *unit.job;
  if (!job.bookings.empty() || !job.spared.empty() || !job.outlasting.empty()) return std::nullopt;
  std::size_t kind = unit.needed;
  for (const PendingPod* member : unit.members) {
    if (member->has_rejections) return std::nullopt;
    kind += member->shape;
    if (unit.needed == 1) continue;
    for (const std::string& claim : member->pod.constraints.volume_claims)
      kind += std::hash<std::string>()(claim);
  }
  return kind;
}

bool may_search(Cycle& cycle, const Backoff& backoff) {
  return (backoff.epoch != cycle.state.epoch() || cycle.due(backoff.ripe)) &&
         cycle.due(backoff.until);
}

void note_search(Cycle& cycle, Backoff& backoff, bool in_vain, bool timed) {
  if (!in_vain) backoff.failures = 0;
  // The longer the queue, the longer the rest, so that the searches reach the end of it.
  const auto rest = std::chrono::milliseconds(1000 << std::min(backoff.failures, 3));
  backoff.until = cycle.now + rest + rest * cycle.state.queue_length() / 200;
  backoff.failures += in_vain ? 1 : 0;
  backoff.epoch = timed ? 0 : cycle.state.epoch();
  if (timed) cycle.due(backoff.until);
  if (backoff.ripe != kNever) cycle.due(backoff.ripe);
}

}  // namespace cellshare
