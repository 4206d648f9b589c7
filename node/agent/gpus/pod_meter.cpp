#include "node/agent/gpus/pod_meter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/quantity.hpp"
#include "platform/http/exposition.hpp"

namespace cellshare::agent {
namespace {

using Labels = http::Exposition::Labels;

// Peaks, and the totals of a pod that has ended, stay this long for Prometheus to collect.
constexpr auto kKept = std::chrono::minutes(5);
// The driver's own record of use is short, so a sample says nothing of a longer time.
constexpr auto kLongestStep = std::chrono::seconds(30);

double in_seconds(PodMeter::Time::duration time) {
  return std::chrono::duration<double>(time).count();
}

Labels request_labels(const Allocation& allocation, const PodBooking& booking) {
  const std::string gpus = fmt::format("{:.3f}", booking.gpus);
  // No single request describes such a pod.
  if (allocation.containers.size() > 1) return {{"gpus", gpus}};
  const GpuGrant& first = allocation.gpus.front();
  return {{"gpus", gpus},
          {"gpu_count", std::to_string(allocation.gpus.size())},
          {"gpu_request", format_milli(first.share)},
          {"gpu_mem", std::to_string(first.memory_bytes)},
          {"gpu_size", std::to_string(booking.gpu_bytes)}};
}

}  // namespace

void PodMeter::add_sample(Account& account, const NodePod& pod, const std::optional<PodUse>& use,
                          Time now) {
  const auto step = now - std::exchange(account.seen, now);
  const double booked = account.booking.gpus * in_seconds(step);
  account.booked += booked;
  const bool measured = use && step <= kLongestStep;
  if (measured) {
    account.measured += booked;
    account.used += use->gpus * in_seconds(step);
    account.peak.utilization = std::max(account.peak.utilization, {use->most_utilization});
    account.peak.bytes = std::max(account.peak.bytes, use->most_bytes);
  }
  // Memory that changes shows work too brief to be sampled. A new container starts afresh.
  const bool idle = measured && use->gpus == 0 && use->most_bytes == account.bytes && pod.running &&
                    pod.containers == account.pod.containers;
  account.idle_since = idle ? std::optional(account.idle_since.value_or(now)) : std::nullopt;
  account.bytes = use ? use->most_bytes : std::nullopt;
  account.pod = pod;
}

void PodMeter::record(std::span<const NodePod> pods, std::span<const GpuSample> gpus, Time now,
                      double unix_seconds) {
  step_ = std::min<Time::duration>(now - std::exchange(sampled_, now), kLongestStep);
  if (now >= peaks_turn_) {
    peaks_turn_ = now + kKept;
    for (auto& [uid, account] : accounts_) account.peak_before = std::exchange(account.peak, {});
  }
  for (const NodePod& pod : pods) {
    if (!pod.allocation || pod.allocation->gpus.empty()) continue;
    const auto [account, is_new] = accounts_.try_emplace(pod.uid);
    if (is_new) account->second = {pod, pod_booking(pod, gpus), unix_seconds, now};
    add_sample(account->second, pod, pod_use(pod, gpus), now);
  }
  std::erase_if(accounts_, [&](const auto& each) { return now - each.second.seen > kKept; });
}

std::string PodMeter::metrics(Time now) const {
  using Figure = std::optional<double>;
  http::Exposition page;
  const auto add_all = [&](auto figure_of, bool with_request = false) {
    for (const auto& [uid, each] : accounts_) {
      const Figure figure = figure_of(each);
      if (!figure) continue;
      Labels labels{{"namespace", each.pod.space},
                    {"pod", each.pod.name},
                    {"uid", uid},
                    {"workload", each.pod.workload},
                    {"node", node_},
                    {"model", each.booking.model},
                    {"since", fmt::format("{:.3f}", each.since)}};
      if (with_request) {
        const Labels request = request_labels(*each.pod.allocation, each.booking);
        labels.insert(labels.end(), request.begin(), request.end());
      }
      page.add(*figure, std::move(labels));
    }
  };
  page.begin_counter("cellshare_agent_pod_gpu_booked_seconds_total",
                     "GPU seconds that the pod has booked.");
  add_all([](const Account& each) { return each.booked; }, true);
  page.begin_counter("cellshare_agent_pod_gpu_measured_seconds_total",
                     "Those of its booked GPU seconds in which its use was measured.");
  add_all([](const Account& each) { return each.measured; });
  page.begin_counter("cellshare_agent_pod_gpu_used_seconds_total",
                     "GPU seconds that the pod was measured to use.");
  add_all([](const Account& each) { return each.measured > 0 ? Figure(each.used) : Figure(); });

  page.begin_gauge("cellshare_agent_pod_gpu_peak_utilization",
                   "The pod's highest use of one GPU in the last five to ten minutes.");
  add_all([](const Account& each) {
    return std::max(each.peak.utilization, each.peak_before.utilization);
  });
  page.begin_gauge("cellshare_agent_pod_gpu_peak_memory_bytes",
                   "The pod's most memory on one GPU in the last five to ten minutes.");
  add_all([](const Account& each) {
    const auto bytes = std::max(each.peak.bytes, each.peak_before.bytes);
    return bytes ? Figure(static_cast<double>(*bytes)) : Figure();
  });

  // A driver that hangs stops the samples, but not the scrapes.
  const bool fresh = now - sampled_ <= 2 * step_ + std::chrono::seconds(1);
  page.begin_gauge("cellshare_agent_pod_gpu_idle_seconds",
                   "How long the running pod is known to have left all its GPUs unused.");
  add_all([&](const Account& each) {
    const bool idle = fresh && each.seen == sampled_ && each.idle_since;
    return idle ? in_seconds(each.seen - *each.idle_since) : 0;
  });
  return page.finish();
}

}  // namespace cellshare::agent
