#include "scheduler/state/charge.hpp"

#include <algorithm>

namespace cellshare {
namespace {

// A GPU that has never been described could be the node's largest.
std::int64_t size_of(const Grant& grant, const Node& node) {
  if (grant.gpu_bytes > 0) return grant.gpu_bytes;
  std::int64_t size = grant.memory_bytes;
  for (const Device& gpu : node.gpus()) size = std::max(size, gpu.memory_bytes);
  return size;
}

}  // namespace

Charge Charge::of(Booked booked, std::int64_t gpu_bytes, int part) {
  // Memory on a GPU that has never been described could be all of it.
  const std::int64_t size = gpu_bytes > 0 ? gpu_bytes : std::max<std::int64_t>(booked.bytes, 1);
  const std::int64_t share = booked.share * part / kWholeGpu;
  return {share, booked.bytes, std::max(share, (booked.bytes * part + size - 1) / size), 1};
}

void Charge::add(const Charge& more, int times) {
  share += times * more.share;
  bytes += times * more.bytes;
  weight += times * more.weight;
  gpus += times * more.gpus;
}

Charge charge_of(const Grant& grant, const Booking& pod, const Node& node,
                 std::span<const Booking* const> counted) {
  if (pod.traits().sharing.exclusion.empty())
    return Charge::of(grant.booked(), grant.gpu_bytes, grant.part);
  const auto is_same_gpu = [&](const Grant& other) {
    return other.uuid == grant.uuid && (!grant.uuid.empty() || other.index == grant.index);
  };
  const auto has_closed_it = [&](const Booking* other) {
    return other != &pod && other->ns == pod.ns && !other->traits().sharing.exclusion.empty() &&
           std::ranges::any_of(other->gpus, is_same_gpu);
  };
  if (std::ranges::any_of(counted, has_closed_it)) return {};
  return Charge::of({kWholeGpu, size_of(grant, node)}, grant.gpu_bytes, grant.part);
}

}  // namespace cellshare
