#pragma once

#include <map>
#include <optional>
#include <string>

#include "scheduler/model/node_spec.hpp"

namespace cellshare {

// The nodes whose GPUs a DRA driver lists, which are therefore not ours.
class DraOwners {
 public:
  // An empty node for a slice that is gone. Returns the nodes whose owner may have changed.
  std::vector<std::string> set_slice(const std::string& name, const std::string& node,
                                     const std::string& driver);

  // The spec to schedule by. If that is not the one given, the original is kept.
  NodeSpec apply(NodeSpec spec);
  std::optional<NodeSpec> take_original(const std::string& node);

  bool empty() const { return nodes_.empty() && originals_.empty(); }

 private:
  std::map<std::string, std::string> nodes_;                            // by slice
  std::map<std::pair<std::string, std::string>, std::string> drivers_;  // by node and slice
  std::map<std::string, NodeSpec> originals_;
};

}  // namespace cellshare
