#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cellshare {

// A whole GPU, in the thousandths that shares are counted in.
inline constexpr int kWholeGpu = 1000;

// What a pod has booked on one GPU.
struct GpuGrant {
  static constexpr int kUnknownIndex = -1;

  int index = kUnknownIndex;
  int share = 0;
  std::int64_t memory_bytes = 0;  // 0 where the GPU's size was unknown, or nothing is booked
  std::string uuid;               // empty if unknown

  bool operator==(const GpuGrant&) const = default;
};

// One container's own part of what its pod has booked.
struct ContainerGrants {
  std::string name;
  int limit = kWholeGpu;  // on each GPU
  std::vector<GpuGrant> gpus;

  bool operator==(const ContainerGrants&) const = default;
};

// The pod annotation sharedgpu/allocation. It counts only on the pod and node that it names.
struct Allocation {
  std::string pod_uid;
  std::string node;
  int limit = kWholeGpu;                                    // on each GPU
  std::vector<GpuGrant> gpus;                               // the pod's total on each
  std::vector<std::pair<std::string, std::int64_t>> score;  // named terms, in order of rank
  // Empty where the pod's containers share `gpus`. Otherwise any other container has no GPU.
  std::vector<ContainerGrants> containers;
  std::string refusal;     // why a pod that came without passing us gets no GPU
  std::string moved_from;  // the node of the pod that it replaces, if that one was moved

  bool operator==(const Allocation&) const = default;
};

// Throws InputError.
Allocation read_allocation(std::string_view annotation);
std::string write_allocation(const Allocation& allocation);

// The value of sharedgpu/gpu_uuid.
std::string device_list(const std::vector<GpuGrant>& gpus);

}  // namespace cellshare
