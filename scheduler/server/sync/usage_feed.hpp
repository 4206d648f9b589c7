#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "scheduler/server/cluster.hpp"
#include "scheduler/usage/usage_reader.hpp"

namespace cellshare {

// Polls Prometheus on a thread of its own, puts the figures in the ledger, and tells the engine
// which pods are idle.
class UsageFeed {
 public:
  // Throws InputError.
  UsageFeed(PrometheusAccess access, std::chrono::milliseconds interval, Cluster& cluster);

  bool up() const { return up_; }

 private:
  void poll(const std::stop_token& stop);
  void report_idle_pods(const std::stop_token& stop);
  void log_changes(const NodeSpecs& nodes, const UsageReport& report);

  Cluster& cluster_;
  UsageReader reader_;
  std::atomic<bool> up_ = false;
  Time idle_due_;
  std::string logged_failure_;
  std::set<std::string> logged_sources_;
  std::string logged_unmeasured_;
  std::jthread thread_;
};

// The nodes that have GPUs of ours.
NodeSpecs gpu_nodes(const Ledger& ledger);

// Skips a node whose description has changed since `nodes` was taken.
void apply_usage(Cluster& cluster, const NodeSpecs& nodes, const UsageReport& report,
                 const UsageSettings& settings);

}  // namespace cellshare
