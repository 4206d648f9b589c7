#include "scheduler/policy/moving.hpp"

#include <algorithm>
#include <unordered_map>

#include "scheduler/placement/node_filters.hpp"
#include "scheduler/policy/eviction.hpp"

namespace cellshare {
namespace {

constexpr std::chrono::milliseconds kStaysAfterMove = std::chrono::hours(24);

// A pod that fits only on its own node seldom leaves room there, and many would use up the tries.
constexpr int kMostStuckAtHome = 4;

// The nodes by the largest share that each has free, so that a search can stop at the full ones.
class FreeRoom {
 public:
  explicit FreeRoom(const Ledger& ledger) : ledger_(ledger) {
    for (const NodeId id : ledger.all_nodes()) {
      const Node& node = ledger.node(id);
      const bool by_plugin =
          node.free_host().amount(kNvidiaGpu) > 0 && !node.spec()->is_offering(kNvidiaGpu);
      nodes_.emplace_back(by_plugin ? kWholeGpu : node.summary().largest_share, id);
    }
    std::ranges::sort(nodes_, std::greater{});
  }

  // Up to three: one more than its own and the one that it came from. Its quota is left out, since
  // the pod gives back as much as its replacement takes.
  NodeSet nodes_for(Pod pod) const {
    pod.ref.ns.clear();
    const Fit fit(ledger_, pod);
    int share = 0;
    for (const Demand& demand : pod.request.demands) share = std::max(share, demand.share);
    NodeSet found;
    for (const auto& [largest, id] : nodes_) {
      if (largest < share || found.size() == 3) break;
      const Node& node = ledger_.node(id);
      if (fit.fits(node) && has_host_room(pod, node) &&
          !spec_obstacle(pod.constraints, *node.spec()))
        found.push_back(id);
    }
    return found;
  }

 private:
  const Ledger& ledger_;
  std::vector<std::pair<int, NodeId>> nodes_;
};

}  // namespace

Moving::Moving(const Ledger& ledger, const Job& job, int priority,
               std::chrono::milliseconds min_runtime, Time now)
    : job_(job), now_(now) {
  const std::set<PodTerm> affinities = job.affinities();
  const FreeRoom free_room(ledger);
  std::unordered_map<std::size_t, NodeSet> room;  // by shape
  for (const auto& [uid, pod] : ledger.bookings()) {
    // Only kube-scheduler could say where a pod with volumes or affinity can go, and it has no
    // replacement to judge yet.
    if (!pod.movable || pod.phase != Phase::kBound || pod.job != nullptr ||
        pod.priority > priority || pod.movable->constraints.opaque() || job.spared.contains(uid) ||
        pod.meets_any(affinities))
      continue;
    const Time old_enough =
        pod.started +
        (pod.movable->moved_from.empty() ? min_runtime : std::max(min_runtime, kStaysAfterMove));
    if (now < old_enough) {
      ripe_ = std::min(ripe_, old_enough);
      continue;
    }
    const auto [known, added] = room.try_emplace(shape_of(*pod.movable));
    if (added) known->second = free_room.nodes_for(*pod.movable);
    const NodeSet& nodes = known->second;
    const auto others =
        std::ssize(nodes) - std::ranges::count(nodes, ledger.find(pod.movable->moved_from));
    if (others == 0 || ledger.repels(*pod.movable)) continue;
    movable_.insert(&pod);
    if (others == std::ranges::count(nodes, pod.node)) homebound_.insert(&pod);
  }
}

void Moving::spare(const Booking* pod) {
  movable_.erase(pod);
  if (!homebound_.contains(pod) || ++stuck_at_home_ < kMostStuckAtHome) return;
  for (const Booking* each : homebound_) movable_.erase(each);
}

std::optional<Displacement::Cost> Moving::cost(const Booking& pod) const {
  if (pod.is_leaving(now_))
    return leaves_kept_place(pod, job_) ? std::nullopt : std::optional(Cost{});
  return movable_.contains(&pod) ? std::optional(Cost{{0, 1, pod.priority}}) : std::nullopt;
}

}  // namespace cellshare
