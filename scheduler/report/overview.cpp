#include "scheduler/report/overview.hpp"
#include "scheduler/policy/order.hpp"
#include "scheduler/report/wording.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cellshare {
namespace {

class Filter {
 public:
  explicit Filter(std::string_view typed) : wanted_(lower(trim(typed))) {}

  bool finds(std::string_view text) const {
    return wanted_.empty() || lower(text).find(wanted_) != std::string::npos;
  }
  bool finds(const std::string& ns, const std::string& name) const {
    return wanted_.empty() || finds(ns + '/' + name);
  }
  bool finds(const Node& node) const {
    const auto on_gpu = [&](const GpuSpec& gpu) {
      return finds(gpu.cell_id) || finds(gpu.device.model) || finds(gpu.device.uuid);
    };
    const auto on_pod = [&](const Booking* pod) {
      return !pod->gpus.empty() && finds(pod->ns, pod->name);
    };
    return finds(node.spec()->name) || std::ranges::any_of(node.spec()->gpus, on_gpu) ||
           std::ranges::any_of(node.bookings(), on_pod);
  }

 private:
  std::string wanted_;
};

template <typename Item>
std::span<const Item> slice_of(const std::vector<Item>& all, OverviewQuery::Slice slice) {
  const auto rest = std::span(all).subspan(std::min(slice.offset, all.size()));
  return rest.first(std::min(slice.limit, rest.size()));
}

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

std::vector<WaitReason> reasons_by_node(const Inquiry& inquiry, const Pod& pod) {
  NodeSet nodes = inquiry.ledger().all_nodes();
  std::erase_if(nodes, [&](NodeId id) {
    const NodeSpec& node = *inquiry.ledger().node(id).spec();
    return pod.request.wants_gpus() && !node.managed &&
           !(pod.request.in_vendor_form() && has_vendor_resource(node.allocatable));
  });
  const auto of_job = inquiry.job_obstacle();
  std::map<Cause, int> refused;
  int roomy = 0;
  for (auto cause : inquiry.causes(pod, nodes)) {
    if (!cause && of_job) cause = of_job->cause;
    ++(!cause ? roomy : refused[cause == Cause::kHostMemory ? Cause::kCpu : *cause]);
  }

  std::vector<WaitReason> reasons;
  const auto add = [&](int count, std::string_view name, std::string_view clause) {
    if (count > 0) reasons.push_back({std::string(name), fmt::format("{} {}", count, clause)});
  };
  add(roomy, "other_filters",
      "node(s) had room, so its turn has not come or one of kube-scheduler's filters rules them "
      "out");
  add(std::exchange(refused[Cause::kCpu], 0), "no_host_room",
      "node(s) had too little CPU or memory");
  for (const auto& [cause, count] : refused) add(count, cause_name(cause), cause_text(cause));
  if (reasons.empty())
    reasons.push_back({"not_managed", "no node has GPUs that cellshare manages"});
  return reasons;
}

// In the order of the queue, and then those whose request is invalid.
std::vector<const Pod*> waiting_pods(const State& state) {
  std::vector<const Pod*> pods;
  for (const Job* job : FairQueue::forecast(state)) {
    for (const auto& [turn, each] : job->waiting) {
      if (each->queued) pods.push_back(&each->pod);
    }
  }
  const auto valid = std::ssize(pods);
  for (const auto& [uid, each] : state.pending_pods()) {
    if (each.job == nullptr) pods.push_back(&each.pod);
  }
  std::ranges::sort(pods.begin() + valid, pods.end(), {},
                    [](const Pod* each) { return std::tie(each->created, each->ref.uid); });
  return pods;
}

void list_waiting(SharedEngine& shared, const OverviewQuery& query, Overview& overview) {
  const Filter filter(query.search);
  {
    const auto engine = shared.lock();
    std::vector<const Pod*> pods = waiting_pods(engine->state());
    overview.totals.waiting = pods.size();
    std::erase_if(pods, [&](const Pod* pod) {
      return (!query.ns.empty() && pod->ref.ns != query.ns) ||
             !(filter.finds(pod->ref.ns, pod->ref.name) || filter.finds(pod->gang.name));
    });
    overview.matching_waiting = pods.size();
    for (const Pod* pod : slice_of(pods, query.waiting))
      overview.waiting.push_back(view_waiting(*pod));
  }

  const WaitingView* last = nullptr;  // a queue has long runs of equal pods
  std::size_t last_shape = 0;
  for (WaitingView& view : overview.waiting) {
    const auto engine = shared.lock();
    const Ledger& ledger = engine->ledger();
    const PendingPod* waiting = engine->state().pending(view.pod.uid);
    if (waiting == nullptr || waiting->job == nullptr) continue;
    const Booking* own = ledger.booking(view.pod.uid);
    if (own != nullptr && ledger.node(own->node).spec()) {
      view.reasons = {{"room_kept",
                       "for its next try, room is kept on " + ledger.node(own->node).spec()->name}};
      last = nullptr;
      continue;
    }
    const bool as_last = last != nullptr && waiting->shape == last_shape &&
                         view.gang == last->gang && !waiting->has_rejections;
    view.reasons = as_last
                       ? last->reasons
                       : reasons_by_node(engine->inquire(view.pod.uid, clock_now()), waiting->pod);
    last = waiting->has_rejections ? nullptr : &view;
    last_shape = waiting->shape;
  }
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
  list_waiting(shared, query, overview);
  overview.teams = view_teams(shared.lock()->state());
  return overview;
}

WaitingView view_waiting(const Pod& pod) {
  WaitingView view{pod.ref, pod.created, pod.gang.name, pod.gated, "an invalid request"};
  if (pod.problem.empty()) view.request = describe_request(pod.request, pod.typed_models);
  if (!pod.problem.empty()) view.reasons = {{"invalid_request", pod.problem}};
  return view;
}

}  // namespace cellshare
