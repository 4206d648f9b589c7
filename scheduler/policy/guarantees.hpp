#pragma once

#include <map>

#include "scheduler/placement/unit_charge.hpp"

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
  // Whether it matters to those guarantees which model the job gets.
  static bool name_models(const Ledger& ledger, const Job& job);

  // By which guarantee a pod's GPUs are owed to the unit, if the pod's own team can spare them.
  enum class Claim {
    kNone,
    kOfChild,   // its parent has enough, but other children hold that
    kOfBranch,  // of the team that stands beside the pod's in the tree
  };

  // A victim's GPUs are taken for the kind that the unit would get. But at a limit it may get any,
  // so this lists the kinds that it is owed; none if its guarantees name no model.
  std::vector<GpuKind> kinds_owed() const;
  void expect(std::optional<GpuKind> kind) { expected_ = kind; }
  // Whether the GPUs that the unit gets are owed to it, against each victim of its own priority.
  bool justifies(const Statement& statement, std::int64_t priority) const;

  // These five judge by the ledger as it was at the start.
  Claim claim_on(const Booking& pod) const;
  bool is_old_enough(const Booking& pod) const;
  // Whether the pod is under a guarantee of the unit's that has room for both. Its replacement
  // would then evict a borrower in turn.
  bool would_be_owed_again(const Booking& pod) const;
  // Whether the job has reserved, beyond any guarantee of its own, what the unit is owed.
  bool overrides_reservation(const Job& holder) const;
  bool can_spare(const Bookings& pods) const;
  // As the ledger is now: whether they can go too.
  bool can_still_spare(const Bookings& pods) const;
  // When a pod that was too young to be owed will be old enough.
  Time ripe() const { return ripe_; }

 private:
  void note_doubt(const Booking& pod);
  template <typename RunningOf>
  bool keeps_guarantees(const Bookings& pods, RunningOf running_of) const;
  bool has_headroom(const Team& team, const GpuKind& like) const;
  bool has_headroom(const Team& team, const Booking& like) const;

  const Ledger& ledger_;
  const Unit& unit_;
  const Team& team_;
  std::chrono::milliseconds min_runtime_;
  Time now_;
  std::map<const Team*, Holding> running_;   // of the teams with a guarantee
  std::map<const Team*, Holding> held_;      // of those among the unit's own
  std::map<const Team*, Holding> doubtful_;  // negative
  std::optional<GpuKind> expected_;
  mutable std::map<std::pair<const Team*, GpuKind>, bool> headroom_;
  mutable Time ripe_ = kNever;
};

}  // namespace cellshare
