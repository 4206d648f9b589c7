#include "node/agent/gpus/memory_guard.hpp"

#include <algorithm>

#include "base/quantity.hpp"
#include "node/agent/gpus/attribution.hpp"

namespace cellshare::agent {
namespace {

// A context alone takes hundreds of MiB, which few people count in.
constexpr std::int64_t kLeastExcess = 512 * kMiB;
constexpr auto kTellAgainAfter = std::chrono::minutes(30);

}  // namespace

MemoryGuard::MemoryGuard(std::filesystem::path proc, std::chrono::milliseconds patience,
                         std::chrono::milliseconds interval)
    : proc_(std::move(proc)),
      patience_(patience),
      longest_gap_(std::max<std::chrono::milliseconds>(3 * interval, patience / 2)) {}

std::vector<Excess> MemoryGuard::judge(const Hardware& hardware, const std::vector<GpuUse>& uses,
                                       const std::vector<NodePod>& pods, Time now) {
  std::erase_if(records_,
                [&](const auto& each) { return now - each.second.seen > kTellAgainAfter; });
  std::vector<Excess> found;
  for (const GpuDevice& gpu : hardware.devices()) {
    if (gpu.offered() && gpu.memory_bytes > 0) judge_gpu(gpu, uses.at(gpu.index), pods, now, found);
    for (const MigInstance& instance : gpu.mig_instances) {
      if (gpu.healthy && instance.memory_bytes > 0)
        judge_gpu(gpu.part(instance), uses.at(gpu.index), pods, now, found, true);
    }
  }
  return found;
}

bool MemoryGuard::follow(const Excess& excess, Time now, std::vector<Excess>& found) {
  const std::pair key(excess.pod->uid, excess.gpu);
  const std::int64_t over = excess.used - excess.booked;
  if (over <= 0 && !records_.contains(key)) return false;
  Record& record = records_[key];
  // Across a gap in the measurements, nobody knows that it stayed over.
  const bool far = over > std::max(kLeastExcess, excess.booked / 10);
  if (!far || now - record.seen > longest_gap_) record.far_since.reset();
  if (over <= 0) return false;
  record.seen = now;
  if (!record.told || now - *record.told >= kTellAgainAfter) {
    record.told = now;
    found.push_back(excess);
  }
  if (far && !record.far_since) record.far_since = now;
  return far && now - *record.far_since >= patience_;
}

void MemoryGuard::judge_gpu(const GpuDevice& gpu, const GpuUse& use,
                            const std::vector<NodePod>& pods, Time now, std::vector<Excess>& found,
                            bool is_instance) {
  auto held = memory_by_pod(use, proc_);
  if (!held) return;
  std::int64_t in_pods = 0;
  for (const auto& [uid, bytes] : *held) in_pods += bytes;
  std::int64_t free = gpu.memory_bytes - (is_instance ? 0 : use.memory_bytes.value_or(in_pods));

  std::int64_t most_owed = 0;  // to one pod, of what it booked
  std::optional<Excess> worst;
  for (const NodePod& pod : pods) {
    const GpuGrant* grant = pod.allocation ? grant_on(pod.allocation->gpus, gpu) : nullptr;
    if (grant == nullptr) continue;
    // The figures are the card's, so they cannot be split among a pod's instances.
    if (is_instance && pod.allocation->gpus.size() > 1) return;
    const Excess each{&pod, gpu.index, grant->memory_bytes, (*held)[pod.uid]};
    if (is_instance) free -= each.used;
    if (pod.terminating) {
      free += each.used;
      continue;
    }
    most_owed = std::max(most_owed, each.booked - each.used);
    const bool due = follow(each, now, found);
    if (!worst || each.used - each.booked > worst->used - worst->booked) {
      worst = each;
      worst->evict = due;
    }
  }
  // While the worst has yet to have its time, the shortage may be its doing and may pass.
  if (!worst || !worst->evict || most_owed <= std::max<std::int64_t>(free, 0)) return;
  found.push_back(*worst);
}

}  // namespace cellshare::agent
