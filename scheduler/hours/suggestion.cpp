#include "scheduler/hours/suggestion.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "annotations/allocation.hpp"
#include "base/quantity.hpp"

namespace cellshare {
namespace {

constexpr double kHeadroom = 1.2;
constexpr double kLeastMeasured = 0.8;  // with less, the peak may well have been missed
constexpr std::int64_t kShareStep = 50;
constexpr std::int64_t kMemoryStep = 256 * kMiB;

// A request that held the peak is never raised for headroom alone.
std::int64_t amount_for(double peak, std::int64_t asked, std::int64_t step, std::int64_t most) {
  const double steps = std::ceil(std::round(peak * kHeadroom) / static_cast<double>(step));
  const auto amount = std::min(std::max(std::llround(steps), 1LL) * step, 1LL * most);
  return peak <= static_cast<double>(asked) ? std::min<std::int64_t>(amount, asked) : amount;
}

// What it keeps from other pods on one GPU: a share is no use to them without memory.
double held_part(const GpuAsk& ask) {
  const double memory =
      ask.gpu_bytes > 0 ? static_cast<double>(ask.bytes) / static_cast<double>(ask.gpu_bytes) : 0;
  return std::max(ask.share / double{kWholeGpu}, memory);
}

void decide(Suggestion& workload) {
  const double measured = workload.seconds.measured / workload.seconds.booked;
  if (measured < kLeastMeasured || !workload.peak.utilization) {
    workload.why_none = fmt::format("measured for {:.0f}% of its time", std::floor(measured * 100));
  } else if (workload.peak.utilization == 0 && workload.peak.bytes == 0) {
    workload.untouched = true;
    workload.why_none = "it never touched its GPU";
  } else if (!workload.ask) {
    workload.why_none = "its containers have their own demands";
  } else {
    GpuAsk& ask = workload.suggested.emplace(*workload.ask);
    if (ask.share > 0) {
      ask.share = static_cast<int>(amount_for(std::round(*workload.peak.utilization * kWholeGpu),
                                              ask.share, kShareStep, kWholeGpu));
    }
    if (workload.peak.bytes && ask.gpu_bytes > 0)
      ask.bytes = amount_for(*workload.peak.bytes, ask.bytes, kMemoryStep, ask.gpu_bytes);
  }
}

}  // namespace

double Suggestion::freed_by(const PodHistory& pod) const {
  if (untouched) return pod.seconds.measured;
  if (!suggested || !pod.ask || held_part(*pod.ask) == 0) return 0;
  return pod.seconds.booked * (1 - held_part(*suggested) / held_part(*pod.ask));
}

std::map<WorkloadKey, Suggestion> suggest_requests(std::span<const PodHistory> pods) {
  std::map<WorkloadKey, Suggestion> workloads;
  std::map<WorkloadKey, double> newest;
  for (const PodHistory& each : pods) {
    const WorkloadKey key = workload_key(each.pod);
    Suggestion& workload = workloads[key];
    ++workload.pods;
    workload.seconds.add(each.seconds);
    workload.peak.add(each.peak);
    if (each.since < newest[key]) continue;
    newest[key] = each.since;
    workload.ask = each.ask;
  }
  for (auto& [key, workload] : workloads) decide(workload);
  for (const PodHistory& each : pods) {
    Suggestion& workload = workloads[workload_key(each.pod)];
    workload.freed_seconds += workload.freed_by(each);
  }
  return workloads;
}

}  // namespace cellshare
