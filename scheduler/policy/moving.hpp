#pragma once

#include <set>

#include "scheduler/placement/place_job.hpp"

namespace cellshare {

// Who may be moved for a job: pods that say so, of no higher priority, that have run for long
// enough and would fit in some free room. The fewest are best.
class Moving : public Displacement {
 public:
  Moving(const Ledger& ledger, const Job& job, int priority, std::chrono::milliseconds min_runtime,
         Time now);

  std::optional<Cost> cost(const Booking& pod) const override;
  Bookings going_with(const Booking& pod) const override { return {&pod}; }

  bool empty() const { return movable_.empty(); }
  // For a pod that turns out to have nowhere to go.
  void spare(const Booking* pod);
  // When a pod that was too young will be old enough.
  Time ripe() const { return ripe_; }

 private:
  const Job& job_;
  std::set<const Booking*> movable_;
  std::set<const Booking*> homebound_;  // those with room on no other node
  int stuck_at_home_ = 0;
  Time now_;
  Time ripe_ = kNever;
};

}  // namespace cellshare
