#include "scheduler/policy/eviction.hpp"

#include <algorithm>

namespace cellshare {
namespace {

using Claim = Guarantees::Claim;

// Added to a victim's priority, it puts the victim after any other.
constexpr std::int64_t kLastResort = std::int64_t{1} << 33;

// When such a pod goes, kube-scheduler does not try the member again, not even if it is called.
bool repels_unilaterally(const Booking& pod, const Job& job) {
  const auto& terms = pod.traits().anti_affinity;
  return !terms.empty() && std::ranges::any_of(job.waiting, [&](const auto& each) {
    const Pod& member = each.second->pod;
    const auto selects_member = [&](const PodTerm& term) {
      return term.selects(member.ref.ns, member.labels);
    };
    const auto selects_pod = [&](const PodTerm& term) { return term.selects(pod.ns, pod.labels); };
    return std::ranges::any_of(terms, selects_member) &&
           std::ranges::none_of(member.constraints.anti_affinity, selects_pod);
  });
}

}  // namespace

std::optional<int> evicting_priority(const Unit& unit) {
  // The lowest counts, or its victims could evict it in turn. A launcher often has no class.
  const auto rank = [](const PendingPod* each) {
    return std::tuple(!each->pod.request.wants_gpus(), each->pod.may_preempt, each->pod.priority);
  };
  const Pod& pod = std::ranges::min(unit.members, {}, rank)->pod;
  // kube-scheduler preempts for such a pod by itself.
  if (!pod.may_preempt || (!unit.job->is_gang && !pod.request.wants_gpus())) return std::nullopt;
  return pod.priority;
}

Bookings gang_going_with(const Booking& pod, std::int64_t below) {
  if (pod.job == nullptr || !pod.ours) return {&pod};
  Bookings members = pod.job->in(Phase::kSeated, Phase::kBroken);
  std::erase_if(members,
                [&](const Booking* each) { return !each->ours || each->priority >= below; });
  return members;
}

bool leaves_kept_place(const Booking& pod, const Job& job) {
  const Job* gang = pod.job;
  return pod.phase == Phase::kTerminating && gang != nullptr && gang != &job && pod.ours &&
         !pod.preempted && gang->started && gang->running() > 0 &&
         gang->present() < gang->minimum && !job.turn.outranks(gang->turn);
}

std::optional<Harm> Eviction::harm_of(const Booking& pod, bool with_gang) const {
  if ((pod.phase != Phase::kBound && pod.phase != Phase::kBroken) || pod.priority > below_ ||
      (pod.priority == below_ && guarantees_ == nullptr) || pod.job == &job_ ||
      spared_.contains(*pod.uid) || pod.meets_any(affinities_) ||
      (job_.is_gang && repels_unilaterally(pod, job_)))
    return std::nullopt;
  // Or the pods that were evicted for its other members would have gone in vain.
  if (pod.job != nullptr && pod.job->has_evicted() && !job_.turn.outranks(pod.job->turn))
    return std::nullopt;
  Harm harm{pod.priority, 1, pod.priority};
  if (pod.priority == below_) {
    const Claim claim = guarantees_->claim_on(pod);
    if ((claim == Claim::kNone && !with_gang) || !guarantees_->is_old_enough(pod))
      return std::nullopt;
    // The siblings that hold the parent's guarantee go first.
    if (claim == Claim::kOfChild) ++harm.highest;
  }
  if (guarantees_ != nullptr && guarantees_->would_be_owed_again(pod)) harm.highest += kLastResort;
  return harm;
}

std::optional<Displacement::Cost> Eviction::cost(const Booking& pod) const {
  if (pod.is_leaving(now_))
    return leaves_kept_place(pod, job_) ? std::nullopt : std::optional(Cost{});
  const auto own = harm_of(pod);
  if (!own) return std::nullopt;
  const auto can_spare = [&](const Bookings& pods) {
    return guarantees_ == nullptr || guarantees_->can_spare(pods);
  };
  if (pod.job == nullptr || !pod.ours)
    return guarantees_ == nullptr || can_spare({&pod}) ? std::optional(Cost{*own}) : std::nullopt;
  const auto [known, added] = gangs_.try_emplace(pod.job, Harm{});
  std::optional<Harm>& sum = known->second;
  if (added) {
    const Bookings members = going_with(pod);
    if (!can_spare(members)) return sum.reset(), std::nullopt;
    for (const Booking* member : members) {
      const auto each = harm_of(*member, true);
      if (!each) return sum.reset(), std::nullopt;
      sum->add(*each);
    }
    if (pod.job->is_short()) sum->highest = std::int64_t{std::numeric_limits<int>::min()} - 1;
  }
  return sum ? std::optional(Cost{*sum, pod.job}) : std::nullopt;
}

Bookings Eviction::going_with(const Booking& pod) const {
  if (pod.is_leaving(now_)) return {&pod};
  if (guarantees_ == nullptr || pod.job == nullptr) return gang_going_with(pod, below_);
  const auto is_reclaimed = [&](const auto& each) {
    const Booking& member = *each.second;
    return member.priority == below_ && guarantees_->claim_on(member) != Claim::kNone &&
           guarantees_->is_old_enough(member);
  };
  return gang_going_with(pod,
                         below_ + (std::ranges::any_of(pod.job->bookings, is_reclaimed) ? 1 : 0));
}

const Booking* Eviction::one_too_many(const Bookings& pods) const {
  if (guarantees_ == nullptr) return nullptr;
  Bookings going;
  for (const Booking* pod : pods) {
    if (pod->aside || std::ranges::count(going, pod) > 0) continue;
    std::ranges::copy_if(going_with(*pod), std::back_inserter(going),
                         [](const Booking* each) { return !each->aside; });
    if (!guarantees_->can_still_spare(going)) return pod;
  }
  return nullptr;
}

}  // namespace cellshare
