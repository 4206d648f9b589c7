#pragma once

#include <map>

#include "scheduler/placement/place_job.hpp"

namespace cellshare {

// What the teams' guarantees let one unit take. A team only ever takes up to its guarantee, from
// one that stays at or above its own, so no two can evict each other in turn.
class Guarantees {
 public:
  // The unit's own room must have been set aside.
  Guarantees(const Ledger& ledger, const Unit& unit, std::chrono::milliseconds min_runtime,
             Time now);

  // Whether the unit's team, or one above it, might be owed its GPUs. It is quick.
  static bool may_be_owed(const Ledger& ledger, const Job& job);

  // These two judge by the ledger as it was at the start.
  // Whether the pod's GPUs are owed to the unit's team, if the pod's own can spare them.
  bool is_owed(const Booking& pod) const;
  bool can_spare(const Bookings& pods) const;
  // As the ledger is now: whether they can go too.
  bool can_still_spare(const Bookings& pods) const;
  // When a pod that was too young to be owed will be old enough.
  Time ripe() const { return ripe_; }

 private:
  template <typename RunningOf>
  bool keeps_guarantees(const Bookings& pods, RunningOf running_of) const;
  bool has_headroom(const Team& team, const Grant& like) const;

  const Ledger& ledger_;
  const Unit& unit_;
  const Team& team_;
  std::chrono::milliseconds min_runtime_;
  Time now_;
  std::map<const Team*, Holding> running_;  // of the teams with a guarantee
  std::map<const Team*, Holding> held_;     // of those among the unit's own
  mutable std::map<std::tuple<const Team*, ModelId, std::int64_t, int>, bool> headroom_;
  mutable Time ripe_ = kNever;
};

}  // namespace cellshare
