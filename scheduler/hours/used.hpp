#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/hours/history.hpp"
#include "scheduler/usage/idle_pods.hpp"

namespace cellshare {

struct GpuSeconds {
  double booked = 0;
  double measured = 0;  // the part of `booked` in which use is known
  double used = 0;

  double unmeasured() const { return booked > measured ? booked - measured : 0; }
  void add(const GpuSeconds& more) {
    *this = {booked + more.booked, measured + more.measured, used + more.used};
  }
};

// On each of a pod's GPUs.
struct GpuAsk {
  int count = 0;
  int share = 0;
  std::int64_t bytes = 0;
  std::int64_t gpu_bytes = 0;  // 0 if unknown
};

// On any one GPU.
struct PeakUse {
  std::optional<double> utilization;
  std::optional<double> bytes;

  void add(const PeakUse& more);
};

// What a pod's agent counted in a period.
struct PodHistory {
  MeteredPod pod;
  double since = 0;
  double gpus = 0;
  std::optional<GpuAsk> ask;  // nothing where its containers have demands of their own
  GpuSeconds seconds;
  PeakUse peak;
};

std::vector<PodHistory> read_used(History& history, Period period);

}  // namespace cellshare
