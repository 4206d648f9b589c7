#include "scheduler/policy/moving.hpp"

#include <algorithm>
#include <unordered_map>

#include "scheduler/placement/node_filters.hpp"

namespace cellshare {
namespace {

constexpr std::chrono::milliseconds kStaysAfterMove = std::chrono::hours(24);

// Its quota is left out, since the pod gives back as much as its replacement takes.
bool has_room_somewhere(const Ledger& ledger, Pod pod) {
  pod.ref.ns.clear();
  const Fit fit(ledger, pod);
  return std::ranges::any_of(ledger.all_nodes(), [&](NodeId id) {
    const Node& node = ledger.node(id);
    return fit.fits(node) && has_host_room(pod, node) &&
           !spec_obstacle(pod.constraints, *node.spec());
  });
}

}  // namespace

Moving::Moving(const Ledger& ledger, const Job& job, int priority,
               std::chrono::milliseconds min_runtime, Time now)
    : now_(now) {
  const std::set<PodTerm> affinities = job.affinities();
  std::unordered_map<std::size_t, bool> has_room;  // by shape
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
    const auto [known, added] = has_room.try_emplace(shape_of(*pod.movable));
    if (added) known->second = has_room_somewhere(ledger, *pod.movable);
    if (known->second) movable_.insert(&pod);
  }
}

std::optional<Displacement::Cost> Moving::cost(const Booking& pod) const {
  if (pod.is_leaving(now_)) return Cost{};
  return movable_.contains(&pod) ? std::optional(Cost{{0, 1, pod.priority}}) : std::nullopt;
}

}  // namespace cellshare
