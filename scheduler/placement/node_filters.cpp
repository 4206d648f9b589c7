#include "scheduler/placement/node_filters.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "annotations/keys.hpp"

namespace cellshare {
namespace {

bool tolerated(const Constraints& pod, const Taint& taint) {
  return std::ranges::any_of(pod.tolerations,
                             [&](const Toleration& each) { return each.tolerates(taint); });
}

bool meets(const NodeTerm& term, const NodeSpec& node) {
  const auto on_name = [&](const Requirement& each) { return each.met_by(node.name); };
  return !(term.labels.empty() && term.name.empty()) && selects(term.labels, node.labels) &&
         std::ranges::all_of(term.name, on_name);
}

Cause cause_of_lack(std::string_view resource, const NodeSpec& node) {
  if (resource == keys::kSlot && node.allocatable.amount(resource) == 0) return Cause::kNoAgent;
  return resource == "cpu"      ? Cause::kCpu
         : resource == "memory" ? Cause::kHostMemory
         : resource == "pods"   ? Cause::kPods
                                : Cause::kResource;
}

}  // namespace

std::optional<Reason> selector_obstacle(const Constraints& pod, const NodeSpec& node) {
  for (const Requirement& each : pod.node_selector) {
    if (!each.met_by(node.labels.find(each.key)))
      return Reason{.cause = Cause::kNodeSelector, .subject = each.key + '=' + each.values.front()};
  }
  const auto is_met = [&](const NodeTerm& term) { return meets(term, node); };
  if (!pod.node_affinity || std::ranges::any_of(*pod.node_affinity, is_met)) return std::nullopt;
  return Reason{Cause::kNodeAffinity};
}

std::optional<Reason> taint_obstacle(const Constraints& pod, const NodeSpec& node) {
  if (node.cordoned && !tolerated(pod, {"node.kubernetes.io/unschedulable", "", "NoSchedule"}))
    return Reason{Cause::kCordoned};
  for (const Taint& taint : node.taints) {
    if (taint.effect == "PreferNoSchedule" || tolerated(pod, taint)) continue;
    return Reason{.cause = Cause::kTaint,
                  .subject = fmt::format("{}{}{}:{}", taint.key, taint.value.empty() ? "" : "=",
                                         taint.value, taint.effect)};
  }
  return std::nullopt;
}

std::optional<Reason> spec_obstacle(const Constraints& pod, const NodeSpec& node) {
  auto reason = selector_obstacle(pod, node);
  return reason ? reason : taint_obstacle(pod, node);
}

bool ports_conflict(const Constraints& pod, const Booking& other) {
  return std::ranges::any_of(pod.ports, [&](const HostPort& own) {
    return std::ranges::any_of(other.traits().ports,
                               [&](const HostPort& theirs) { return own.conflicts(theirs); });
  });
}

std::optional<Reason> host_obstacle(const Pod& pod, const Node& node) {
  const Resources& free = node.free_host_with_kept();
  if (const auto lacking = pod.request.host.lacking_in(free)) {
    return Reason{.cause = cause_of_lack(*lacking, *node.spec()),
                  .asked = pod.request.host.amount(*lacking),
                  .available = std::max<std::int64_t>(0, free.amount(*lacking)),
                  .capacity = node.spec()->allocatable.amount(*lacking),
                  .subject = std::string(*lacking)};
  }
  if (pod.constraints.ports.empty()) return std::nullopt;
  for (const Booking* other : node.bookings()) {
    if (!is_kept(other->phase) && ports_conflict(pod.constraints, *other))
      return Reason{.cause = Cause::kHostPort, .names = {other->full_name()}};
  }
  return std::nullopt;
}

bool has_host_room(const Pod& pod, const Node& node) {
  const auto conflicts = [&](const Booking* other) {
    return ports_conflict(pod.constraints, *other);
  };
  return !pod.request.host.lacking_in(node.free_host()) &&
         (pod.constraints.ports.empty() || std::ranges::none_of(node.bookings(), conflicts));
}

}  // namespace cellshare
