#include "scheduler/actions/adopt.hpp"

namespace cellshare {
namespace {

constexpr auto kAdoptAgainAfter = std::chrono::seconds(3);

Allocation as_it_runs(const Node& node, const UnbookedPod& pod) {
  Allocation allocation{.pod_uid = pod.uid, .node = node.spec()->name, .gpus = pod.gpus};
  for (GpuGrant& grant : allocation.gpus) {
    if (const auto position = node.position_of(grant))
      grant.memory_bytes = node.gpus()[*position].memory_bytes;
  }
  return allocation;
}

Allocation on_free_gpus(Cycle& cycle, const Booking& arrived) {
  const Pod pod{.ref = arrived.ref(), .request = {.demands = vendor_demands(arrived.host)}};
  Trial trial = cycle.state.trial();
  const Node& node = trial.ledger().node(arrived.node);
  // The agent asks only while none of the others runs on GPUs that it cannot name.
  for (const Booking* each : Bookings(node.bookings().begin(), node.bookings().end())) {
    if (node.is_unbooked(*each)) trial.set_aside(each);
  }
  const Placer placer(trial.ledger(), pod, cycle.scoring);
  if (const auto cause = placer.fit().cause(node)) {
    return {.pod_uid = pod.ref.uid,
            .node = node.spec()->name,
            .refusal = "1 " + std::string(cause_text(*cause))};
  }
  const Placement placement = *placer.on(arrived.node);
  Allocation allocation = allocation_of(pod, node, placement);
  allocation.score = placement.score.terms();
  return allocation;
}

}  // namespace

void adopt(Cycle& cycle) {
  const Ledger& ledger = cycle.state.ledger();
  for (auto& [name, next_writes] : cycle.state.adopting_nodes) {
    const NodeId id = ledger.find(name);
    const Node& node = ledger.node(id);
    const auto is_unrecorded = [&](const UnbookedPod& each) {
      const Booking* booking = ledger.booking(each.uid);
      return !each.gpus.empty() && (booking == nullptr || booking->gpus.empty());
    };
    const bool all_known = std::ranges::none_of(node.spec()->unbooked, is_unrecorded);
    auto earlier = std::exchange(next_writes, {});
    for (const UnbookedPod& pod : node.spec()->unbooked) {
      const Booking* booking = ledger.booking(pod.uid);
      if (booking == nullptr || booking->node != id || !is_bound(booking->phase) ||
          !node.is_unbooked(*booking) || (pod.gpus.empty() && !all_known))
        continue;
      Time& next_write = next_writes[pod.uid] = earlier[pod.uid];
      if (!cycle.due(next_write)) continue;
      cycle.effects.emplace_back(effect::Adopt{booking->ref(), pod.gpus.empty()
                                                                   ? on_free_gpus(cycle, *booking)
                                                                   : as_it_runs(node, pod)});
      next_write = cycle.now + kAdoptAgainAfter;
      cycle.due(next_write);
    }
  }
}

}  // namespace cellshare
