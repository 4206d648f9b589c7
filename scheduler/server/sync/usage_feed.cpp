#include "scheduler/server/sync/usage_feed.hpp"

#include <spdlog/spdlog.h>

#include "base/threads.hpp"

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
