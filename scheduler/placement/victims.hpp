#pragma once

#include <compare>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "scheduler/placement/fit.hpp"
#include "scheduler/state/trial.hpp"

namespace cellshare {

// Lower is better: the highest priority among the victims, then how many, then their priorities.
struct Harm {
  std::int64_t highest = std::numeric_limits<std::int64_t>::min();
  double pods = 0;
  std::int64_t priorities = 0;

  void add(const Harm& more) {
    *this = {std::max(highest, more.highest), pods + more.pods, priorities + more.priorities};
  }
  auto operator<=>(const Harm&) const = default;
};

// Whose room a job may take, and at what cost. The policies implement it.
class Displacement {
 public:
  struct Cost {
    Harm harm;                  // none for a pod that is leaving anyway
    const Job* gang = nullptr;  // if its members go together; the harm is then that of all
  };

  virtual ~Displacement() = default;
  // Nothing if the pod stays.
  virtual std::optional<Cost> cost(const Booking& pod) const = 0;
  // The pod itself too.
  virtual Bookings going_with(const Booking& pod) const = 0;

  // Of pods that may each go, one that may not with the others and those already displaced.
  virtual const Booking* one_too_many(const Bookings& /*pods*/) const { return nullptr; }

  Harm harm(const Bookings& pods) const;
};

// Some of one node's pods, whose going lets another fit there.
struct Clearing {
  Harm harm;
  Bookings pods;
};

// A quick guess at the fewest and lowest, which include `must_go`. `on_host` is false where
// kube-scheduler sees to resources and ports.
std::optional<Clearing> guess_clearing(const Pod& pod, const Fit& fit, const Node& node,
                                       const Displacement& rule, const Bookings& must_go,
                                       bool on_host = true);

// Tries a guess on the ledger, and spares whoever the pod fits beside. Nothing if it doesn't fit.
std::optional<Clearing> check_clearing(Trial& trial, const Pod& pod, const Fit& fit,
                                       const Node& node, const Displacement& rule, Bookings guess,
                                       const Bookings& must_go, bool on_host = true);

}  // namespace cellshare
