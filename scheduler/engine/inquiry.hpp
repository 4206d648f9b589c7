#pragma once

#include <optional>
#include <span>
#include <vector>

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// The cluster as one pod finds it, for people: without what is kept for it and for later jobs. It
// changes nothing, and must end before the engine is used again.
class Inquiry {
 public:
  struct Outlook {
    std::optional<Reason> obstacle;  // of its job
    std::optional<Placement> placement;
  };

  Inquiry(State& state, const Scoring& scoring, std::string_view uid, Time now);

  const Ledger& ledger() const { return statement_.ledger(); }
  const Scoring& scoring() const { return scoring_; }
  // To ask what would happen without some pods.
  Trial& trial() { return statement_; }

  // Of the GPUs, of the pod's constraints, and of the node's resources. Empty if the pod, which may
  // be a variant of the one asked about, could go there.
  std::vector<Reason> reasons(const Pod& pod, NodeId id) const;
  // One cause for each of the nodes, or nothing where it could go.
  std::vector<std::optional<Cause>> causes(const Pod& pod, std::span<const NodeId> nodes) const;
  // The best place on each node that has one, best first.
  std::vector<Placement> ranking(const Pod& pod, std::span<const NodeId> nodes) const;

  // These two are for a waiting pod. The first is as of the engine's last try; the second tries.
  std::optional<Reason> job_obstacle() const;
  Outlook outlook();

 private:
  std::optional<Reason> constraint_obstacle(const Pod& pod, NodeId id) const;

  State& state_;
  Scoring scoring_;
  Time now_;
  PendingPod* pod_;
  Unit unit_;
  Statement statement_;
};

}  // namespace cellshare
