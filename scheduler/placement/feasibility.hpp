#pragma once

#include <optional>
#include <span>

#include "scheduler/state/job.hpp"

namespace cellshare {

// How sure we must be that kube-scheduler will let a pod go to a node. We judge cordons, taints,
// selectors, resources and host ports. For anything else it takes kube-scheduler's own verdict.
enum class Evidence {
  kCandidate,  // it has just named the node in filter
  kNone,       // nothing is known against it: enough to ask, and to harm nobody
  kStanding,   // enough to keep room
  kFresh,      // enough to evict
};

// Whether a pod could run on a node, room aside.
class Feasibility {
 public:
  Feasibility(const Ledger& ledger, const PendingPod& pod, Evidence evidence, Time now);

  bool needs_verdict() const { return needs_verdict_; }
  // `clearing` counts a pass that depends on the going of some pods.
  std::optional<Reason> obstacle(NodeId id, bool clearing = false) const;
  // Those pods.
  Bookings must_go(NodeId id) const;

 private:
  const Ledger& ledger_;
  const PendingPod& pod_;
  Evidence evidence_;
  bool needs_verdict_;
  bool recent_;
};

// The verdict in a filter call. `whole` is false where the other nodes' absence says nothing.
Verdict verdict_from(const Ledger& ledger, const PendingPod& pod, std::span<const NodeId> passed,
                     bool whole, Time now);

}  // namespace cellshare
