#include "scheduler/report/overview.hpp"
#include "scheduler/report/wording.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cellshare {
namespace {

void count_node(const Node& node, Overview::Totals& totals) {
  ++totals.nodes;
  for (const Device& gpu : node.gpus()) {
    ++totals.gpus;
    totals.offered_gpus += static_cast<int>(gpu.healthy && !node.closed());
    totals.booked_share += gpu.booked.sum.share;
  }
  for (const Booking* pod : node.bookings())
    totals.pods += static_cast<int>(!pod->gpus.empty() && !is_reservation(pod->phase));
}

bool in_cell_order(const std::shared_ptr<const NodeSpec>& a,
                   const std::shared_ptr<const NodeSpec>& b) {
  const auto key = [](const NodeSpec& node, std::size_t depth) {
    const bool above = depth + 1 < node.cells.size();
    return above ? std::pair<std::string_view, std::string_view>(node.cells[depth].id,
                                                                 node.cells[depth].path)
                 : std::pair<std::string_view, std::string_view>(node.name, "");
  };
  std::size_t depth = 0;
  while (key(*a, depth) == key(*b, depth) && !key(*a, depth).second.empty()) ++depth;
  return key(*a, depth) < key(*b, depth);
}

NodeView view_node(const Node& node, const std::string& ns) {
  NodeView view{node.spec(), node.closed()};
  for (int position = 0; position < std::ssize(node.gpus()); ++position) {
    const LiveUse& live = node.live_use(position);
    view.gpus.push_back({node.gpus()[position].booked.sum, live.sample(), live.heat() > 0});
  }
  for (const Booking* pod : node.bookings()) {
    if (!ns.empty() && pod->ns != ns) continue;
    const char* state = is_bound(pod->phase)         ? "bound"
                        : is_reservation(pod->phase) ? "reserved"
                                                     : "held";
    for (const Grant& grant : pod->gpus) {
      if (grant.position == Grant::kAbsent) continue;
      Tenant& tenant = view.gpus[grant.position].tenants.emplace_back(
          Tenant{pod->ns, pod->name, grant.booked(), state});
      for (const ContainerGrants& container : pod->traits().containers) {
        const auto own = std::ranges::find_if(container.gpus, [&](const GpuGrant& each) {
          return node.position_of(each) == grant.position;
        });
        if (own != container.gpus.end())
          tenant.containers.emplace_back(container.name, Booked{own->share, own->memory_bytes});
      }
    }
  }
  for (GpuView& gpu : view.gpus) {
    std::ranges::sort(gpu.tenants, {},
                      [](const Tenant& each) { return std::tie(each.ns, each.name); });
  }
  return view;
}

}  // namespace

Overview take_overview(SharedEngine& shared, const OverviewQuery& query, Feed feed) {
  Overview overview{.feed = feed};
  const Filter filter(query.search);
  std::vector<std::shared_ptr<const NodeSpec>> matching;
  for (NodeId id = 0;; ++id) {
    const auto engine = shared.lock();
    if (id >= engine->ledger().nodes().size()) break;
    const Node& node = engine->ledger().node(id);
    if (node.spec() && !node.spec()->owner.empty())
      overview.other_owners[node.spec()->owner].push_back(node.spec()->name);
    if (!node.spec() || !node.spec()->managed) continue;
    count_node(node, overview.totals);
    if (filter.finds(node)) matching.push_back(node.spec());
  }
  for (auto& [owner, names] : overview.other_owners) std::ranges::sort(names);
  overview.matching_nodes = matching.size();
  std::ranges::sort(matching, in_cell_order);
  for (const auto& spec : slice_of(matching, query.nodes)) {
    const auto engine = shared.lock();
    const Node& node = engine->ledger().node(engine->ledger().find(spec->name));
    if (node.spec()) overview.nodes.push_back(view_node(node, query.ns));
  }
  WaitingList waiting = list_waiting(shared, query);
  overview.totals.waiting = waiting.total;
  overview.matching_waiting = waiting.matching;
  overview.waiting = std::move(waiting.pods);
  overview.teams = view_teams(shared.lock()->state());
  return overview;
}

}  // namespace cellshare
