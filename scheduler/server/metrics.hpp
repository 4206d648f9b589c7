#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>
#include <string_view>

#include "scheduler/server/cluster.hpp"

namespace cellshare {

// What the scheduler reports to Prometheus. Thread-safe.
class Metrics {
 public:
  // The state of what runs beside the engine.
  struct Health {
    bool nodes_watched = false;
    bool pods_watched = false;
    bool config_valid = true;
    std::optional<bool> prometheus_up;  // nothing without --prometheus
  };

  Metrics();
  ~Metrics();
  Metrics(const Metrics&) = delete;
  Metrics& operator=(const Metrics&) = delete;

  void time_verb(const std::string& verb, std::chrono::duration<double> taken);
  void count_refusal(std::string_view reason);
  void count_bind(bool bound);
  void count_eviction(const char* reason);
  void count_reload(bool loaded);

  // In Prometheus' text format.
  std::string render(Cluster& cluster, const Health& health) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace cellshare
