#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/json.hpp"
#include "config/settings.hpp"
#include "scheduler/model/node_spec.hpp"

namespace cellshare {

using NodeSpecs = std::vector<std::shared_ptr<const NodeSpec>>;

// Positions in a NodeSpecs, and in that node's GPUs.
struct GpuAddress {
  std::size_t node = 0;
  std::size_t gpu = 0;

  bool operator==(const GpuAddress&) const = default;
};

// Joins series to GPUs: by UUID, else by node and index. The nodes must outlive it.
class GpuFinder {
 public:
  explicit GpuFinder(const NodeSpecs& nodes);

  std::optional<GpuAddress> find(const UsageSource& source, JsonView labels) const;

 private:
  std::optional<std::size_t> find_node(std::string_view host) const;

  const NodeSpecs& nodes_;
  std::unordered_map<std::string_view, GpuAddress> by_uuid_;
  std::unordered_map<std::string_view, std::optional<std::size_t>> by_host_;  // nothing if shared
};

}  // namespace cellshare
