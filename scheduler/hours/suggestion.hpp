#pragma once

#include <map>
#include <span>
#include <string>
#include <tuple>

#include "scheduler/hours/used.hpp"

namespace cellshare {

// The request that a workload's peak suggests.
struct Suggestion {
  int pods = 0;
  GpuSeconds seconds;
  PeakUse peak;
  std::optional<GpuAsk> ask;  // of its newest pod
  std::optional<GpuAsk> suggested;
  std::string why_none;
  bool untouched = false;    // it held no memory and did no work, so it could do without
  double freed_seconds = 0;  // negative if it should ask for more

  bool knows_freed() const { return suggested || untouched; }
  // The part of those that is this pod's.
  double freed_by(const PodHistory& pod) const;
};

// Namespace, workload and model, since a share of one model says little of another.
using WorkloadKey = std::tuple<std::string, std::string, std::string>;

inline WorkloadKey workload_key(const MeteredPod& pod) {
  return {pod.ns, pod.workload, pod.model};
}

std::map<WorkloadKey, Suggestion> suggest_requests(std::span<const PodHistory> pods);

}  // namespace cellshare
