#pragma once

#include "config/settings.hpp"
#include "scheduler/placement/victims.hpp"
#include "scheduler/state/job.hpp"

namespace cellshare {

// Who has waited too long, and for whom it may wait.

// Each of them idles GPUs while it waits.
inline constexpr int kMostReservations = 4;
// Jobs of several GPUs that compete for the same nodes reserve at most one in so many of the
// cluster's GPUs, the first of them aside. More would make all other pods wait, and gain little.
inline constexpr int kReservedPart = 20;
// A job that has waited for so long may never start, and no longer counts toward that.
inline constexpr auto kLongWait = std::chrono::hours(24);

inline Time starves_at(const Job& job, const Rules& rules) {
  return job.waiting.begin()->second->since + rules.reserve_after;
}

// The pods that it waits for may never end. It then moves elsewhere, for twice as long.
inline std::chrono::milliseconds reservation_time(const Job& job, const Rules& rules) {
  return rules.reserve_after * (5 << std::min(job.reservations_made, 10));
}

// Any running pod may end, so the fewest are best. It cannot do without those that it must be near.
class Outwaiting : public Displacement {
 public:
  Outwaiting(const Job& job, Time now) : job_(job), affinities_(job.affinities()), now_(now) {}

  std::optional<Cost> cost(const Booking& pod) const override {
    if (pod.is_leaving(now_)) return Cost{};
    if (!is_bound(pod.phase) || pod.phase == Phase::kTerminating || pod.job == &job_ ||
        job_.outlasting.contains(*pod.uid) || pod.meets_any(affinities_))
      return std::nullopt;
    return Cost{{0, 1, 0}};
  }
  Bookings going_with(const Booking& pod) const override { return {&pod}; }

 private:
  const Job& job_;
  std::set<PodTerm> affinities_;
  Time now_;
};

}  // namespace cellshare
