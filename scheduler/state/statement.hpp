#pragma once

#include <vector>

#include "scheduler/state/state.hpp"
#include "scheduler/state/trial.hpp"

namespace cellshare {

// The pod's record for this placement.
Allocation allocation_of(const Pod& pod, const Node& node, const Placement& placement);
// Its booking there, as held.
Booking booking_of(const PendingPod& pod, const Node& node, const Placement& placement);

// A trial of placements and evictions that can be made real.
class Statement : public Trial {
 public:
  struct Seat {
    PendingPod* pod;
    Placement placement;
  };

  explicit Statement(State& state) : Trial(state.ledger_), state_(state) {}

  const State& state() const { return state_; }

  void place(PendingPod& pod, const Placement& placement);
  // The pod's room counts as free from here on.
  void displace(const Booking* booking) { take(Change::kEvict, booking); }

  // Since the mark.
  std::vector<Seat> seats(std::size_t mark = 0) const;
  Bookings displaced(std::size_t mark = 0) const;

  // Books the placed pods in this phase, and undoes the rest. For kNominated, the displaced pods
  // become victims. A job that gets room has no more use for the places of its lost members.
  void commit(Phase phase, Time now, Time deadline = kNever);

 private:
  State& state_;
  std::vector<Seat> seats_;  // by step; those past the last step are stale
};

}  // namespace cellshare
