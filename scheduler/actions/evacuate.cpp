#include "scheduler/actions/evacuate.hpp"

namespace cellshare {
namespace {

// A GPU that misses one look of the agent's is soon back.
constexpr auto kFailedFor = std::chrono::seconds(30);
constexpr auto kEvictAgainAfter = std::chrono::seconds(15);

std::optional<int> failed_gpu(const NodeSpec& node, const Booking& pod) {
  for (const Grant& grant : pod.gpus) {
    if (grant.position != Grant::kAbsent && !node.gpus[grant.position].device.healthy)
      return node.gpus[grant.position].device.index;
  }
  return std::nullopt;
}

void tend_pod(Cycle& cycle, const NodeSpec& node, const Booking& pod, State::Affected& affected,
              bool is_new) {
  const auto gpu = failed_gpu(node, pod);
  // The operator evicts only its own plugin's pods, and of those only the replaceable ones.
  const auto trouble =
      node.needs_gpus_free() ? effect::Trouble::kDriverUpgrade : effect::Trouble::kFailedGpu;
  const bool goes = node.needs_gpus_free() ? pod.replaceable
                                           : cycle.rules.evict_from_failed_gpus &&
                                                 cycle.due(affected.since + kFailedFor);
  if (is_new && !goes)
    cycle.effects.emplace_back(effect::Warn{pod.ref(), trouble, gpu.value_or(0)});
  if (!goes || !cycle.due(affected.next_write)) return;
  cycle.effects.emplace_back(effect::Evict{{pod.ref()}, trouble});
  affected.next_write = cycle.now + kEvictAgainAfter;
  cycle.due(affected.next_write);
}

}  // namespace

void evacuate(Cycle& cycle) {
  const Ledger& ledger = cycle.state.ledger();
  for (auto& [name, pods] : cycle.state.troubled_nodes) {
    const Node& node = ledger.node(ledger.find(name));
    const NodeSpec& spec = *node.spec();
    auto earlier = std::exchange(pods, {});
    for (const Booking* pod : node.bookings()) {
      if (pod->phase != Phase::kBound || pod->gpus.empty() ||
          !(spec.needs_gpus_free() || failed_gpu(spec, *pod)))
        continue;
      const auto [known, is_new] = earlier.try_emplace(*pod->uid, State::Affected{cycle.now});
      tend_pod(cycle, spec, *pod, pods[*pod->uid] = known->second, is_new);
    }
  }
}

}  // namespace cellshare
