#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cellshare {

// Far above any GPU, and low enough that sums of bookings cannot overflow.
inline constexpr std::int64_t kMostGpuBytes = std::int64_t{1} << 44;

// One entry of the node annotation sharedgpu/gpus.
struct GpuDevice {
  int index = 0;
  std::string uuid;  // empty if unknown
  std::string model;
  std::int64_t memory_bytes = 0;  // 0 if unknown
  bool healthy = true;
  int numa_node = -1;                      // -1 if unknown
  bool mig = false;                        // split into MIG instances, and so not shared
  std::vector<std::string> mig_instances;  // their UUIDs

  bool offered() const { return healthy && !mig; }
  bool operator==(const GpuDevice&) const = default;
};

// What an agent says of its node beside the GPUs. Each is for people to read.
struct NodeNotes {
  std::string driver_way;  // how containers get the driver
  std::string rival;       // another GPU plugin that is on the node, or may be on its way there

  bool operator==(const NodeNotes&) const = default;
};

// The GPUs in index order. Both throw InputError.
std::vector<GpuDevice> read_inventory(std::string_view annotation);
NodeNotes read_node_notes(std::string_view annotation);
std::string write_inventory(const std::vector<GpuDevice>& gpus, const NodeNotes& notes = {});

}  // namespace cellshare
