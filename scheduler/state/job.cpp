#include "scheduler/state/job.hpp"

#include <numeric>

namespace cellshare {

void Job::take_size(const Gang& gang, const GroupSize* group) {
  minimum = gang.minimum == Gang::kFromGroup && group != nullptr ? group->minimum : gang.minimum;
  finished = group != nullptr ? group->finished : 0;
  const auto refuse = [&](Cause cause) {
    minimum = 0;
    no_minimum = cause;
  };
  if (group == nullptr) {
    if (gang.group.kind != GroupKind::kNone) refuse(Cause::kNoPodGroup);
  } else if (minimum > Gang::kLargest) {
    refuse(Cause::kGangTooLarge);
  } else if (group->in_turn && minimum > 1) {
    minimum = 1;
    if (gang.required) refuse(Cause::kGangInTurn);
  }
}

int Job::count(Phase first, Phase last) const {
  return std::accumulate(phases.begin() + static_cast<int>(first),
                         phases.begin() + static_cast<int>(last) + 1, 0);
}

// Pods of an earlier run under the same name have another controller, or none.
int Job::present() const {
  int done = 0;
  if (succeeded > 0) {
    for (const auto& [uid, pods] : controllers)
      done += !uid.empty() && pods.live > 0 ? pods.succeeded : 0;
  }
  return count(Phase::kBinding, Phase::kVictim) + std::max(done, finished);
}

std::set<PodTerm> Job::affinities() const {
  std::set<PodTerm> terms;
  for (const auto& [place, member] : waiting)
    terms.insert(member->pod.constraints.affinity.begin(), member->pod.constraints.affinity.end());
  return terms;
}

Bookings Job::in(Phase first, Phase last) const {
  Bookings found;
  if (count(first, last) == 0) return found;
  for (const auto& [uid, booking] : bookings) {
    if (booking->phase >= first && booking->phase <= last) found.push_back(booking);
  }
  return found;
}

}  // namespace cellshare
