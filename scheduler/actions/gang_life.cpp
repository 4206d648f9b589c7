#include "scheduler/actions/gang_life.hpp"

#include "scheduler/policy/eviction.hpp"

namespace cellshare {
namespace {

constexpr auto kVacancyTime = std::chrono::minutes(1);

// A fault has left it short of its minimum, and it has had its time to be completed.
bool is_abandoned(Cycle& cycle, Job& job) {
  if (job.started || job.marked_starting == 0 || job.minimum == 0) {
    job.partial_since.reset();
    return false;
  }
  if (!job.partial_since) job.partial_since = cycle.now;
  return cycle.due(*job.partial_since + 2 * cycle.rules.gang_timeout) && !job.seated &&
         job.count(Phase::kOffered, Phase::kAssumed) == 0;
}

}  // namespace

void lose_member(State& state, const Booking& member, Time now) {
  Booking vacancy = member;
  const std::string uid = *member.uid;
  state.release(uid, now);
  const Job* job = vacancy.job;
  if (job == nullptr || !job->started || !vacancy.ours || vacancy.preempted ||
      job->count(Phase::kReserved, Phase::kReady) > 0 ||
      job->present() + job->count(Phase::kVacant) >= job->minimum ||
      !state.ledger().node(vacancy.node).spec())
    return;
  vacancy.phase = Phase::kVacant;
  vacancy.deadline = now + kVacancyTime;
  vacancy.unreadable = false;
  vacancy.vendor_gpus = vacancy.vendor_gpus && has_vendor_resource(vacancy.host);
  state.book("after " + uid, std::move(vacancy));
}

void break_gang(State& state, const Booking& member, std::int64_t below) {
  for (const Booking* other : gang_going_with(member, below)) {
    if (other == &member || other->phase != Phase::kBound) continue;
    Booking broken = *other;
    broken.phase = Phase::kBroken;
    broken.preempted = true;
    state.book(*other->uid, std::move(broken));
  }
}

void tend_gang(Cycle& cycle, Job& job) {
  if (!job.started || job.present() >= job.minimum) {
    for (const Booking* vacancy : job.in(Phase::kVacant, Phase::kVacant))
      cycle.state.release(*vacancy->uid);
  }
  const bool abandoned = is_abandoned(cycle, job);
  const bool unmarked = job.started && job.marked_starting > 0;
  if ((!abandoned && !unmarked && job.count(Phase::kBroken) == 0) || !cycle.due(job.next_write))
    return;
  const std::size_t before = cycle.effects.size();
  for (const Booking* member : job.in(Phase::kBound, Phase::kBroken)) {
    if (member->ours && (abandoned || member->phase == Phase::kBroken)) {
      cycle.effects.emplace_back(effect::Evict{{member->ref()}, effect::Trouble::kBrokenGang});
    } else if (unmarked && member->gang_starting) {
      cycle.effects.emplace_back(effect::MarkStarted{member->ref()});
    }
  }
  // Again, for any that the watch has not shown by then.
  job.next_write = cycle.now + std::chrono::seconds(3) +
                   std::chrono::milliseconds(20) * (cycle.effects.size() - before);
  cycle.due(job.next_write);
  if (abandoned) job.rest_until = std::max(job.rest_until, job.next_write);
}

}  // namespace cellshare
