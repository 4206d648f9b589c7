#pragma once

#include <optional>
#include <span>
#include <vector>

#include "scheduler/state/ledger.hpp"

namespace cellshare {

// Decides where one pod's GPU request fits. It also keeps the pod off the CPU, memory and ports
// that we keep for others, which kube-scheduler doesn't know of.
class Fit {
 public:
  Fit(const Ledger& ledger, const Pod& pod);

  const Request& request() const { return request_; }
  bool right_model(ModelId model) const { return any_model_ || allowed_models_[model] != 0; }

  // False if the pod asks for no GPU, or would get them from the vendor's own plugin there.
  bool books_on(const Node& node) const {
    return request_.wants_gpus() && !(may_leave_to_plugin_ && is_left_to_plugin(node));
  }
  // Whether the device is of the kind that the demand is for.
  static bool serves(const Node& node, int position, const Demand& demand) {
    if (!demand.resource.empty()) return node.spec()->gpus[position].resource == demand.resource;
    return !node.gpus()[position].instance || demand.suits_instance();
  }

  // What stands against booking this much of one GPU, and as much of `count` - 1 others.
  std::optional<Cause> obstacle_on(const Node& node, int position, Booked load, int count) const;
  bool takes(const Node& node, int position, const Demand& demand) const {
    return serves(node, position, demand) &&
           !obstacle_on(node, position, demand.on(node.gpus()[position].memory_bytes),
                        demand.count);
  }
  // If every pod on it were gone, and whatever the quota.
  bool could_take(const Node& node, int position, const Demand& demand) const;
  std::optional<Reason> quota_obstacle(const Node& node, std::span<const GpuMask> gpus) const;

  // False if the summary alone shows that a request for GPUs doesn't fit.
  bool may_fit(const NodeSummary& node) const {
    return node.open && enough_share(node) && (!node.complete || right_model(node.model));
  }
  bool fits(const Node& node) const;
  // On these very GPUs, given for each demand.
  bool fits(const Node& node, std::span<const GpuMask> gpus) const;

  // Nothing if the request fits. The first is quick enough to ask of thousands of nodes.
  std::optional<Cause> cause(const Node& node) const;
  std::optional<Reason> reason(const Node& node) const;

 private:
  bool enough_share(const NodeSummary& node) const {
    return node.free_gpus >= whole_gpus_ && node.largest_share >= largest_share_;
  }
  bool is_left_to_plugin(const Node& node) const;
  bool spares_kept_host(const Node& node) const;
  bool keeps_affinity(const Node& node, int position) const;
  bool may_share(const Node& node, int position) const;
  Charge charge_on(const Node& node, int position, Booked load) const;
  std::optional<Reason> quota_obstacle(const Node& node, int position, Booked load,
                                       int count) const;

  // In fit_reason.cpp.
  Reason reason_on(const Node& node, int position, const Demand& demand, Cause cause) const;
  std::optional<Reason> reason_for(const Node& node, int number) const;
  Reason crowding(const Node& node) const;
  Reason shortfall(const Node& node) const;
  Reason blame(const Node& node, Cause cause) const;

  const Ledger& ledger_;
  const Pod& pod_;
  const Request& request_;
  const Allowance* allowance_;
  bool any_model_;
  bool may_leave_to_plugin_;
  bool choosy_;
  int whole_gpus_ = 0;  // these two are the most of any demand
  int largest_share_ = 0;
  std::vector<char> allowed_models_;
};

}  // namespace cellshare
