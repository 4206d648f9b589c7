#pragma once

#include <functional>
#include <optional>
#include <span>

#include "scheduler/placement/assignments.hpp"
#include "scheduler/placement/packing/packing.hpp"
#include "topology/best_set.hpp"

namespace cellshare {

// What ranks the places that fit.
struct Scoring {
  Policy policy;  // for pods that name none
  const Forecast& forecast;
};

// Decides where one pod fits best.
class Placer {
 public:
  using Allowed = std::function<bool(NodeId)>;

  Placer(const Ledger& ledger, const Pod& pod, const Scoring& scoring);

  const Fit& fit() const { return fit_; }

  std::optional<Placement> on(NodeId id) const;
  // Ties go to the lowest NodeId, so that the candidates' order doesn't matter. `allowed` is asked
  // only of nodes that might win.
  std::optional<Placement> best(std::span<const NodeId> candidates,
                                const Allowed& allowed = {}) const;
  // Every distinct way to put it there, the best first.
  std::vector<Placement> all_on(NodeId id) const;

 private:
  Placement place(NodeId id) const;
  Score score_one(const Node& node, int position, const Demand& demand) const;
  GpuSet best_linked(const Node& node, std::span<const int> positions, const Demand& demand) const;
  Score score_of(const Node& node, const Assignment& gpus) const;
  Preference preference_on(const Node& node) const;
  bool may_reach(const Node& node, const Score& rival, bool wins_ties) const;

  const Ledger& ledger_;
  const Request& request_;
  Fit fit_;
  Packing packing_;
  bool seeks_quiet_;
  const Demand* bounded_;  // the only demand, if the node's summary can bound its score
};

}  // namespace cellshare
