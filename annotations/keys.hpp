#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// The public names on pods and nodes.
namespace cellshare::keys {

inline constexpr std::string_view kSchedulerName = "kubeshare-scheduler";
inline constexpr std::string_view kPrefix = "sharedgpu/";

// What a pod asks for, in labels or annotations.
inline constexpr std::string_view kRequest = "sharedgpu/gpu_request";
inline constexpr std::string_view kLimit = "sharedgpu/gpu_limit";
inline constexpr std::string_view kMemory = "sharedgpu/gpu_mem";
inline constexpr std::string_view kCount = "sharedgpu/gpu_count";
inline constexpr std::string_view kModel = "sharedgpu/gpu_model";
inline constexpr std::string_view kPriority = "sharedgpu/priority";
inline constexpr std::string_view kPolicy = "sharedgpu/policy";
inline constexpr std::string_view kContainers = "sharedgpu/containers";
inline constexpr std::string_view kGang = "sharedgpu/gang";
inline constexpr std::string_view kGroup = "sharedgpu/group_name";
inline constexpr std::string_view kGroupAlias = "sharedgpu/pod_group_name";
inline constexpr std::string_view kHeadcount = "sharedgpu/group_headcount";
inline constexpr std::string_view kThreshold = "sharedgpu/group_threshold";
inline constexpr std::string_view kMinAvailable = "sharedgpu/min_available";
inline constexpr std::string_view kGroupLevel = "sharedgpu/group_level";
inline constexpr std::string_view kAffinity = "sharedgpu/affinity";
inline constexpr std::string_view kAntiAffinity = "sharedgpu/anti_affinity";
inline constexpr std::string_view kExclusion = "sharedgpu/exclusion";
inline constexpr std::string_view kMovable = "sharedgpu/movable";
inline constexpr std::array kAsked{
    kRequest,    kLimit,        kMemory,     kCount,     kModel,     kPriority,     kPolicy,
    kContainers, kGroup,        kGroupAlias, kHeadcount, kThreshold, kMinAvailable, kGroupLevel,
    kAffinity,   kAntiAffinity, kExclusion,  kGang,      kMovable};
inline constexpr std::string_view kPodGroupLabel = "scheduling.x-k8s.io/pod-group";

// The scheduling gate behind which a long queue waits.
inline constexpr std::string_view kGate = "sharedgpu/queue";

// The extended resource through which the agent hands a container its GPUs.
inline constexpr std::string_view kSlot = "sharedgpu/slot";

// Container resources that state a request, in the form that ResourceQuota and Kueue count.
inline constexpr std::string_view kMilliResource = "sharedgpu/milli";
inline constexpr std::string_view kMemoryResource = "sharedgpu/memory";

// What the scheduler writes on a pod.
inline constexpr std::string_view kBookedShare = "sharedgpu/booked_share";
inline constexpr std::string_view kBookedLimit = "sharedgpu/booked_limit";
inline constexpr std::string_view kBookedMemory = "sharedgpu/booked_memory";
inline constexpr std::string_view kUuid = "sharedgpu/gpu_uuid";
inline constexpr std::string_view kCellId = "sharedgpu/cell_id";
inline constexpr std::string_view kAllocation = "sharedgpu/allocation";
inline constexpr std::string_view kRetry = "sharedgpu/retry";
inline constexpr std::string_view kGroupState = "sharedgpu/group_state";  // starting, then started
inline constexpr std::string_view kReserved =
    "sharedgpu/reserved";  // an allocation that is being cleared
inline constexpr std::array kResults{kGroupState,  kReserved,     kUuid,
                                     kCellId,      kAllocation,   kBookedShare,
                                     kBookedLimit, kBookedMemory, kRetry};

// These may end in a dot and a container's name.
inline constexpr std::array kDemand{kRequest, kLimit, kMemory, kCount};
inline constexpr std::array kDemandResults{kUuid, kBookedShare, kBookedLimit, kBookedMemory};
// Kubernetes allows 63 characters after the slash.
inline constexpr std::size_t kLongestContainerName =
    63 - (kBookedMemory.size() - kPrefix.size() + 1);

// The key itself for an empty name, which stands for the whole pod.
inline std::string of_container(std::string_view key, std::string_view container) {
  return container.empty() ? std::string(key) : std::string(key).append(".").append(container);
}

// The name that follows one of these keys.
inline std::optional<std::string_view> container_in(std::string_view key,
                                                    std::span<const std::string_view> stems) {
  const auto dot = key.find('.');
  if (dot == std::string_view::npos || std::ranges::count(stems, key.substr(0, dot)) == 0)
    return std::nullopt;
  return key.substr(dot + 1);
}

inline bool is_demand(std::string_view key) {
  return std::ranges::count(kDemand, key) > 0 || container_in(key, kDemand);
}

inline bool is_result(std::string_view key) {
  return std::ranges::count(kResults, key) > 0 || container_in(key, kDemandResults);
}

// On a node.
inline constexpr std::string_view kGpus = "sharedgpu/gpus";
inline constexpr std::string_view kTopology = "sharedgpu/topology";
inline constexpr std::string_view kSharedLabel = "SharedGPU";

}  // namespace cellshare::keys
