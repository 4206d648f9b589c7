#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "node/agent/hardware.hpp"
#include "node/agent/node_watch.hpp"

namespace cellshare::agent {

// Tells the cluster of this node's GPUs: two annotations, and events when their health changes.
class Publisher {
 public:
  Publisher(kube::Api& api, std::string topology_key);

  // Writes only what the node lacks, and nothing while there are no GPUs. Throws if that fails.
  void publish(const std::shared_ptr<const NodeState>& node,
               const std::shared_ptr<const Hardware>& hardware, const NodeNotes& notes,
               const std::stop_token& stop);

 private:
  void annotate(const NodeState& node, const Hardware& hardware, const NodeNotes& notes,
                const std::stop_token& stop);
  void announce_health(const NodeState& node, const Hardware& hardware,
                       const std::stop_token& stop);

  kube::Api& api_;
  const std::string topology_key_;
  std::shared_ptr<const NodeState> settled_node_;
  std::shared_ptr<const Hardware> settled_hardware_;
  NodeNotes settled_notes_;
  std::optional<std::vector<GpuDevice>> announced_;
};

}  // namespace cellshare::agent
