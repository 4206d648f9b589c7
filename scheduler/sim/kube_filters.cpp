#include "scheduler/sim/kube_filters.hpp"

#include <algorithm>

#include "scheduler/placement/node_filters.hpp"

namespace cellshare::sim {
namespace {

// The pods that pass the test, on the nodes that share this one's value of the label.
template <typename Test>
int count_near(const ApiServer& api, const SimNode& node, const std::string& key,
               const PodSet& gone, Test test) {
  const auto value = node.spec.labels.find(key);
  int count = 0;
  for (const SimNode& other : api.nodes()) {
    if (!value || !other.exists || other.spec.labels.find(key) != value) continue;
    for (const SimPod* each : other.pods) count += !gone.contains(each) && test(*each) ? 1 : 0;
  }
  return count;
}

auto selected_by(const PodTerm& term) {
  return [&term](const SimPod& each) { return term.selects(each.pod.ref.ns, each.pod.labels); };
}

bool has_host_room(const Pod& pod, const SimNode& node, const PodSet& gone) {
  Resources free = node.spec.allocatable;
  free.add(node.used, -1);
  if (gone.empty() && pod.constraints.ports.empty()) return !pod.request.host.lacking_in(free);
  for (const SimPod* other : node.pods) {
    if (gone.contains(other)) {
      free.add(other->pod.request.host);
      continue;
    }
    for (const HostPort& port : other->pod.constraints.ports) {
      if (std::ranges::any_of(pod.constraints.ports,
                              [&](const HostPort& own) { return own.conflicts(port); }))
        return false;
    }
  }
  return !pod.request.host.lacking_in(free);
}

bool keeps_spread(const ApiServer& api, const SimPod& pod, const SimNode& node,
                  const Spread& spread, const PodSet& gone) {
  const std::string& key = spread.term.topology_key;
  const auto counts = [&](const SimPod& each) {
    return !each.deleted_by && selected_by(spread.term)(each);
  };
  int least = std::numeric_limits<int>::max();
  for (const SimNode& other : api.nodes()) {
    if (other.exists && other.spec.labels.find(key) &&
        !selector_obstacle(pod.pod.constraints, other.spec))
      least = std::min(least, count_near(api, other, key, gone, counts));
  }
  return node.spec.labels.find(key) &&
         count_near(api, node, key, gone, counts) + (counts(pod) ? 1 : 0) - least <=
             spread.max_skew;
}

bool keeps_affinity(const ApiServer& api, const SimPod& pod, const SimNode& node,
                    const PodTerm& term, const PodSet& gone) {
  const auto has_match = [&](const SimNode& each) {
    return count_near(api, each, term.topology_key, gone, selected_by(term)) > 0;
  };
  // The first pod of a group that selects itself may go anywhere.
  return has_match(node) || (node.spec.labels.find(term.topology_key) && selected_by(term)(pod) &&
                             std::ranges::none_of(api.nodes(), has_match));
}

bool is_repelled(const ApiServer& api, const SimPod& pod, const SimNode& node, const PodSet& gone) {
  for (const SimPod* other : api.repellers()) {
    for (const PodTerm& term : other->pod.constraints.anti_affinity) {
      const auto is_it = [&](const SimPod& each) { return &each == other; };
      if (selected_by(term)(pod) && count_near(api, node, term.topology_key, gone, is_it) > 0)
        return true;
    }
  }
  return false;
}

}  // namespace

bool passes_filters(const ApiServer& api, const SimPod& pod, const SimNode& node,
                    const PodSet& gone) {
  const Constraints& rules = pod.pod.constraints;
  if (!node.exists || pod.claim_missing || !has_host_room(pod.pod, node, gone) ||
      spec_obstacle(rules, node.spec) ||
      (!pod.volume_nodes.empty() && !pod.volume_nodes.contains(node.spec.name)))
    return false;
  const auto is_apart = [&](const PodTerm& term) {
    return count_near(api, node, term.topology_key, gone, selected_by(term)) == 0;
  };
  return std::ranges::all_of(rules.anti_affinity, is_apart) &&
         std::ranges::all_of(
             rules.affinity,
             [&](const PodTerm& each) { return keeps_affinity(api, pod, node, each, gone); }) &&
         std::ranges::all_of(
             rules.spreads,
             [&](const Spread& each) { return keeps_spread(api, pod, node, each, gone); }) &&
         !is_repelled(api, pod, node, gone);
}

}  // namespace cellshare::sim
