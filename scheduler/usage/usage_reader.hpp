#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "scheduler/state/ledger.hpp"
#include "scheduler/usage/gpu_finder.hpp"
#include "scheduler/usage/prometheus.hpp"
#include "scheduler/usage/window.hpp"

namespace cellshare {

struct UsageReport {
  Time taken;                                   // when Prometheus last answered
  std::string failure;                          // empty if Prometheus answered
  std::set<std::string> sources;                // those that gave a figure
  std::vector<std::vector<GpuSample>> samples;  // by node and GPU
};

// Turns successive polls of Prometheus into smoothed figures for each GPU.
class UsageReader {
 public:
  // Throws InputError.
  explicit UsageReader(PrometheusAccess access) : prometheus_(std::move(access)) {}

  // Blocks while Prometheus is slow. If it fails, earlier figures stand until they are stale.
  UsageReport poll(const NodeSpecs& nodes, const UsageSettings& settings,
                   const std::stop_token& stop = {});

  const Prometheus& prometheus() const { return prometheus_; }

 private:
  template <typename Figure>
  struct PerGpu {
    Figure percent;
    Figure bytes;
  };
  using Readings = std::vector<std::vector<PerGpu<std::optional<double>>>>;

  Readings read(const NodeSpecs& nodes, const UsageSettings& settings, const std::stop_token& stop,
                std::set<std::string>& answered) const;

  Prometheus prometheus_;
  Time answered_;
  StringMap<std::vector<PerGpu<Window>>> windows_;  // by node name
};

// "n1 (GPU 0, 3), n2 (GPU 1)"; empty if every GPU has a fresh utilization.
std::string name_unmeasured(const NodeSpecs& nodes, const UsageReport& report);

}  // namespace cellshare
