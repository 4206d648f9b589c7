#include "scheduler/sim/baseline.hpp"

namespace cellshare::sim {

std::optional<Spot> Baseline::place(const TracePod& pod) {
  std::optional<std::size_t> best;
  int highest = -1;
  for (std::size_t node = 0; node < machines_.size(); ++node) {
    if (!machines_[node].fits(pod.request)) continue;
    if (const int scored = score(node, pod.request); scored > highest) {
      highest = scored;
      best = node;
    }
  }
  if (!best) return std::nullopt;
  Spot spot{*best, pick_gpus(*best, pod.request)};
  machines_[spot.node].add(pod.request, spot.gpus);
  node_changed(spot.node);
  return spot;
}

void Baseline::remove(const TracePod& pod, const Spot& spot) {
  machines_[spot.node].remove(pod.request, spot.gpus);
  node_changed(spot.node);
}

}  // namespace cellshare::sim
