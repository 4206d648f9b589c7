#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "scheduler/usage/prometheus.hpp"

namespace cellshare {

// A pod, as the labels of the agent's counters describe it.
struct MeteredPod {
  std::string uid;
  std::string ns;
  std::string name;
  std::string workload;  // "Deployment/web"
  std::string node;
  std::string model;

  static MeteredPod of(JsonView labels);
};

// A scrape without honor_labels renames those of our labels that it sets itself.
std::string own_label(JsonView labels, const std::string& name);

struct IdlePod {
  MeteredPod pod;
  double seconds = 0;
};

// The running pods that their agent has measured as idle for that long, without a break, in a
// scrape no older than `stale_after`. Longest first. Throws as Prometheus::query does.
std::vector<IdlePod> find_idle_pods(const Prometheus& prometheus, std::chrono::milliseconds least,
                                    std::chrono::milliseconds stale_after,
                                    const std::stop_token& stop = {});

}  // namespace cellshare
