#include "scheduler/server/sync/usage_feed.hpp"

#include <spdlog/spdlog.h>

#include "base/threads.hpp"
#include "scheduler/usage/idle_pods.hpp"

namespace cellshare {

NodeSpecs gpu_nodes(const Ledger& ledger) {
  NodeSpecs nodes;
  for (const Node& node : ledger.nodes()) {
    if (!node.gpus().empty()) nodes.push_back(node.spec());
  }
  return nodes;
}

void apply_usage(Cluster& cluster, const NodeSpecs& nodes, const UsageReport& report,
                 const UsageSettings& settings) {
  for (std::size_t node = 0; node < nodes.size(); ++node)
    cluster.engine()->handle(event::Measured{nodes[node], report.samples[node], &settings},
                             report.taken);
}

UsageFeed::UsageFeed(PrometheusAccess access, std::chrono::milliseconds interval, Cluster& cluster)
    : cluster_(cluster),
      reader_(std::move(access)),
      thread_([this, interval](const std::stop_token& stop) {
        // Before the pods are listed, all their use would pass for foreign.
        while (!cluster_.nodes_listed || !cluster_.pods_listed) {
          if (!pause_for(stop, std::chrono::milliseconds(20))) return;
        }
        do {
          poll(stop);
        } while (pause_for(stop, interval));
      }) {}

void UsageFeed::poll(const std::stop_token& stop) {
  const auto config = cluster_.config();
  const NodeSpecs nodes = gpu_nodes(cluster_.engine()->ledger());
  const UsageReport report = reader_.poll(nodes, config->settings.usage, stop);
  if (stop.stop_requested()) return;
  apply_usage(cluster_, nodes, report, config->settings.usage);
  up_ = report.failure.empty();
  log_changes(nodes, report);
  if (up_) report_idle_pods(stop);
}

void UsageFeed::report_idle_pods(const std::stop_token& stop) {
  using std::chrono::milliseconds;
  const auto config = cluster_.config();
  const auto& after = config->settings.rules.evict_idle_after;
  const Time began = clock_now();
  if (!after || !cluster_.leads() || began < idle_due_) return;
  // Not at each poll, since an eviction that a disruption budget refuses is tried again each time.
  idle_due_ = began + std::min<milliseconds>(*after / 10, std::chrono::minutes(1));
  // The pod may have gone back to work since its last scrape.
  constexpr milliseconds kOldestScrape = std::chrono::seconds(30);
  const auto stale_after = std::min({config->settings.usage.stale_after, *after, kOldestScrape});
  event::PodsIdle idle;
  try {
    for (IdlePod& each : find_idle_pods(reader_.prometheus(), *after, stale_after, stop))
      idle.uids.insert(std::move(each.pod.uid));
  } catch (const std::runtime_error& error) {
    if (!stop.stop_requested()) spdlog::warn("cannot look for idle pods: {}", error.what());
    return;
  }
  // An answer that came late, or is for other settings, may no longer hold.
  if (!idle.uids.empty() && clock_now() - began < stale_after && config == cluster_.config())
    cluster_.tell(std::move(idle));
}

void UsageFeed::log_changes(const NodeSpecs& nodes, const UsageReport& report) {
  const auto changes = [](auto& logged, const auto& value) {
    return std::exchange(logged, value) != value && !value.empty();
  };
  if (changes(logged_failure_, report.failure)) {
    spdlog::warn("cannot read Prometheus, and scheduling goes on without it: {}", report.failure);
  }
  if (changes(logged_sources_, report.sources)) {
    spdlog::info("live use comes from {}", fmt::join(report.sources, ", "));
  }
  if (changes(logged_unmeasured_, name_unmeasured(nodes, report))) {
    spdlog::warn("no fresh use figure for {}; bookings alone decide there", logged_unmeasured_);
  }
}

}  // namespace cellshare
