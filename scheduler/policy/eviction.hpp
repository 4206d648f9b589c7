#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "scheduler/policy/guarantees.hpp"

namespace cellshare {

// The priority that a unit may evict below; nothing if it may not evict.
std::optional<int> evicting_priority(const Unit& unit);

// The members of the pod's gang that go when it is evicted, itself included. One of a priority that
// is not `below` stays, and so shields nobody.
Bookings gang_going_with(const Booking& pod, std::int64_t below);

// Of a pod that is leaving: whether its place will be kept for its gang, against this job.
bool leaves_kept_place(const Booking& pod, const Job& job);

// Who may be evicted for a job: pods of a lower priority, and a gang as a whole. A gang that has
// lost members goes first. A pod that the job must be near stays.
//
// With `guarantees`, no other team is taken below its own, and pods of the job's own priority may
// go too if they have borrowed what its team is owed.
class Eviction : public Displacement {
 public:
  Eviction(const Job& job, std::int64_t below, const std::set<std::string>& spared, Time now,
           const Guarantees* guarantees = nullptr)
      : job_(job),
        affinities_(job.affinities()),
        below_(below),
        spared_(spared),
        now_(now),
        guarantees_(guarantees) {}

  std::optional<Cost> cost(const Booking& pod) const override;
  Bookings going_with(const Booking& pod) const override;
  const Booking* one_too_many(const Bookings& pods) const override;

 private:
  // `with_gang` if it only follows another member.
  std::optional<Harm> harm_of(const Booking& pod, bool with_gang = false) const;

  const Job& job_;
  std::set<PodTerm> affinities_;
  std::int64_t below_;
  const std::set<std::string>& spared_;  // UIDs
  Time now_;
  const Guarantees* guarantees_;
  mutable std::map<const Job*, std::optional<Harm>> gangs_;
};

}  // namespace cellshare
