#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "node/agent/gpus/pod_use.hpp"

namespace cellshare::agent {

// Adds up each pod's samples: GPU seconds booked, measured and used, its peaks, and how long it has
// been idle. A series starts from zero at its label `since` and never resets, so a reader needs no
// sample from its beginning. Not thread-safe.
class PodMeter {
 public:
  using Time = std::chrono::steady_clock::time_point;

  explicit PodMeter(std::string node) : node_(std::move(node)) {}

  // `unix_seconds` is `now` by the wall clock.
  void record(std::span<const NodePod> pods, std::span<const GpuSample> gpus, Time now,
              double unix_seconds);
  // As part of a Prometheus page.
  std::string metrics(Time now) const;

 private:
  struct Peak {
    std::optional<double> utilization;
    std::optional<std::int64_t> bytes;
  };
  struct Account {
    NodePod pod;
    PodBooking booking;
    double since = 0;
    Time seen;
    double booked = 0;  // these three in GPU seconds
    double measured = 0;
    double used = 0;
    Peak peak;
    Peak peak_before;
    std::optional<std::int64_t> bytes;  // at the last sample
    std::optional<Time> idle_since;
  };

  static void add_sample(Account& account, const NodePod& pod, const std::optional<PodUse>& use,
                         Time now);

  std::string node_;
  std::map<std::string, Account> accounts_;  // by UID
  Time sampled_;
  Time::duration step_{};
  Time peaks_turn_;
};

}  // namespace cellshare::agent
