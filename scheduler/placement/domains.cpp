#include "scheduler/placement/domains.hpp"

#include <map>
#include <set>

namespace cellshare {

std::vector<NodeSet> domains_within(const Ledger& ledger, std::string_view level) {
  const std::string type = lower(level);
  std::vector<NodeSet> domains;
  std::map<std::string_view, NodeSet> cells;
  std::map<std::string_view, NodeSet> by_label;
  for (const NodeId id : ledger.all_nodes()) {
    const NodeSpec& spec = *ledger.node(id).spec();
    bool within = level.empty();
    for (const EnclosingCell& cell : spec.cells) {
      within = within || cell.type == type;
      if (within && !cell.path.empty()) cells[cell.path].push_back(id);
    }
    const auto value = within || type == "node" ? std::nullopt : spec.labels.find(level);
    if (value) by_label[*value].push_back(id);
    if (within || value || type == "node") domains.push_back({id});
  }
  for (auto* groups : {&cells, &by_label}) {
    for (auto& [name, nodes] : *groups) {
      if (nodes.size() > 1) domains.push_back(std::move(nodes));
    }
  }
  const NodeSet& cluster = ledger.all_nodes();
  if (level.empty() && std::ranges::count(domains, cluster) == 0) domains.push_back(cluster);
  return domains;
}

std::vector<std::string> cell_levels(const Ledger& ledger) {
  std::set<std::string> levels{"node"};
  for (const NodeId id : ledger.all_nodes()) {
    for (const EnclosingCell& cell : ledger.node(id).spec()->cells) levels.insert(cell.type);
  }
  return {levels.begin(), levels.end()};
}

}  // namespace cellshare
