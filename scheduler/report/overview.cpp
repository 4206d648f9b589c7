#include "scheduler/report/overview.hpp"
#include "scheduler/report/wording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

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

NodeView view_node(const Node& node, const std::string& ns, Time idle_before) {
  NodeView view{.spec = node.spec(), .closed = node.closed(), .stranded = stranded_pods(node)};
  std::erase_if(view.stranded,
                [&](const StrandedPod& each) { return !ns.empty() && each.pod.ns != ns; });
  const GpuMask idle = idle_gpus(node, idle_before);
  for (int position = 0; position < std::ssize(node.gpus()); ++position) {
    const LiveUse& live = node.live_use(position);
    view.gpus.push_back(
        {node.gpus()[position].booked.sum, live.sample(), live.heat() > 0, idle[position]});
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

// Fills in an overview. Teams and gangs come before nodes, which can be sought by them.
class OverviewTaker {
 public:
  OverviewTaker(SharedEngine& shared, const OverviewQuery& query, Overview& overview)
      : shared_(shared), query_(query), filter_(query.search), overview_(overview) {
    // Figures that have stopped coming say nothing of what a pod does now.
    if (overview.feed == Feed::kUp) idle_before_ = clock_now() - shared.lock()->rules().min_runtime;
  }

  void take_teams() {
    overview_.teams = view_teams(shared_.lock()->state());
    for (const TeamView& team : overview_.teams) {
      if (!team.over && !team.under) continue;
      const Condition condition = team.over ? Condition::kOver : Condition::kUnder;
      overview_.tallies[condition].add(1, team.name);
      teams_[condition].insert(team.name);
    }
  }

  void take_gangs() {
    std::vector<ShortGang> gangs;
    {
      const auto engine = shared_.lock();
      for (const auto& [id, job] : engine->state().gangs()) {
        if (!is_short_gang(*job)) continue;
        const std::size_t slash = job->id.find('/');
        gangs.push_back({job->id.substr(0, slash), job->id.substr(slash + 1), job->present(),
                         job->minimum, job->waiting.size()});
      }
    }
    for (const ShortGang& gang : gangs)
      overview_.tallies[Condition::kShort].add(1, gang.ns + '/' + gang.name);
    std::erase_if(gangs, [&](const ShortGang& gang) {
      return (!query_.ns.empty() && gang.ns != query_.ns) ||
             !(overview_.searched == Condition::kShort || filter_.finds(gang.ns, gang.name));
    });
    overview_.matching_gangs = gangs.size();
    gangs.resize(std::min(gangs.size(), query_.waiting.limit));
    overview_.short_gangs = std::move(gangs);
  }

  void take_nodes() {
    std::vector<std::shared_ptr<const NodeSpec>> matching = count_and_match();
    for (auto& [owner, names] : overview_.other_owners) std::ranges::sort(names);
    overview_.matching_nodes = matching.size();
    std::ranges::sort(matching, in_cell_order);
    OverviewQuery::Slice slice = query_.nodes;
    if (const auto found = std::ranges::find(matching, query_.node, &NodeSpec::name);
        found != matching.end())
      slice.offset = static_cast<std::size_t>(found - matching.begin()) / slice.limit * slice.limit;
    overview_.node_offset = slice.offset;
    for (const auto& spec : slice_of(matching, slice)) {
      const auto engine = shared_.lock();
      const Node& node = engine->ledger().node(engine->ledger().find(spec->name));
      if (node.spec()) overview_.nodes.push_back(view_node(node, query_.ns, idle_before_));
    }
  }

  void take_waiting() {
    OverviewQuery query = query_;
    if (overview_.searched == Condition::kWaiting) query.search.clear();
    WaitingList waiting = list_waiting(shared_, query);
    overview_.totals.waiting = waiting.total;
    overview_.matching_waiting = waiting.matching;
    overview_.waiting = std::move(waiting.pods);
  }

 private:
  std::vector<std::shared_ptr<const NodeSpec>> count_and_match() {
    std::vector<std::shared_ptr<const NodeSpec>> matching;
    for (NodeId id = 0;; ++id) {
      const auto engine = shared_.lock();
      const Ledger& ledger = engine->ledger();
      if (id >= ledger.nodes().size()) return matching;
      const Node& node = ledger.node(id);
      if (node.spec() && !node.spec()->owner.empty())
        overview_.other_owners[node.spec()->owner].push_back(node.spec()->name);
      if (!node.spec() || !node.spec()->managed) continue;
      count_node(node, overview_.totals);
      const ByCondition<int> counts = count_conditions(node, idle_before_);
      for (const auto& [condition, name] : kConditionNames)
        overview_.tallies[condition].add(counts[condition], node.spec()->name);
      const auto is_in = [&](Condition condition) {
        return counts[condition] > 0 || has_pod_in(condition, node, ledger);
      };
      if ((!query_.condition || is_in(*query_.condition)) &&
          ((overview_.searched && is_in(*overview_.searched)) || filter_.finds(node)))
        matching.push_back(node.spec());
    }
  }

  // For the conditions of gangs and teams, and of the pods that room is kept for.
  bool has_pod_in(Condition condition, const Node& node, const Ledger& ledger) const {
    const std::set<std::string>& teams = teams_[condition];
    return std::ranges::any_of(node.bookings(), [&](const Booking* pod) {
      if (condition == Condition::kShort) return pod->job != nullptr && is_short_gang(*pod->job);
      if (pod->gpus.empty()) return false;
      if (condition == Condition::kWaiting) return is_reservation(pod->phase);
      const Team* team = teams.empty() ? nullptr : &ledger.teams().of(pod->ns);
      while (team != nullptr && !teams.contains(team->name)) team = team->parent;
      return team != nullptr;
    });
  }

  SharedEngine& shared_;
  const OverviewQuery& query_;
  Filter filter_;
  Overview& overview_;
  Time idle_before_ = Time::min();
  ByCondition<std::set<std::string>> teams_;
};

}  // namespace

void ConditionTally::add(std::int64_t more, const std::string& name) {
  constexpr std::size_t kNamed = 3;
  if (more == 0) return;
  count += more;
  ++all_names;
  if (first.size() == kNamed && name >= first.back()) return;
  first.insert(std::ranges::upper_bound(first, name), name);
  first.resize(std::min(first.size(), kNamed));
}

Overview take_overview(SharedEngine& shared, const OverviewQuery& query, Feed feed) {
  Overview overview{.feed = feed, .searched = condition_meant(query.search)};
  OverviewTaker taker(shared, query, overview);
  taker.take_teams();
  taker.take_gangs();
  taker.take_nodes();
  taker.take_waiting();
  return overview;
}

}  // namespace cellshare
