#pragma once

#include <compare>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "node/agent/gpus/gpus.hpp"
#include "node/agent/node_pod.hpp"

namespace cellshare::agent {

struct ContainerName {
  std::string space;
  std::string pod;
  std::string container;  // empty if not known yet

  auto operator<=>(const ContainerName&) const = default;
};

// A figure is absent where it can't be told apart from the neighbours'.
struct ContainerUse {
  std::optional<double> utilization;
  std::optional<std::int64_t> memory_bytes;
};

bool grant_names(const GpuGrant& grant, const GpuDevice& gpu);
// Null if there is none.
const GpuGrant* grant_on(const std::vector<GpuGrant>& grants, const GpuDevice& gpu);

// Splits a GPU's use among the containers that were given it, or that use it all the same.
std::map<ContainerName, ContainerUse> attribute_use(const FoundGpu& gpu, const GpuUse& use,
                                                    const std::vector<NodePod>& pods,
                                                    const std::vector<DeviceHolder>& holders,
                                                    const std::filesystem::path& proc);

// By pod UID. Nothing if the driver's figures are incomplete or do not add up.
std::optional<std::map<std::string, std::int64_t>> memory_by_pod(const GpuUse& use,
                                                                 const std::filesystem::path& proc);

}  // namespace cellshare::agent
