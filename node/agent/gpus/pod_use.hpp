#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "node/agent/gpus/attribution.hpp"

namespace cellshare::agent {

struct GpuSample {
  const GpuDevice& device;
  GpuUse use;
  std::map<ContainerName, ContainerUse> containers;
};

// What a pod has booked, over all its GPUs.
struct PodBooking {
  std::string model;  // of its first GPU, as is the size
  std::int64_t gpu_bytes = 0;
  double gpus = 0;  // on each, the larger of its share and its part of the memory
};

// One sample of a pod, over all its GPUs.
struct PodUse {
  double gpus = 0;
  double most_utilization = 0;  // on any one GPU, as is the memory
  std::optional<std::int64_t> most_bytes;
};

// The pod must have an allocation.
PodBooking pod_booking(const NodePod& pod, std::span<const GpuSample> gpus);
// Nothing unless its use of each of its GPUs is beyond doubt.
std::optional<PodUse> pod_use(const NodePod& pod, std::span<const GpuSample> gpus);

}  // namespace cellshare::agent
