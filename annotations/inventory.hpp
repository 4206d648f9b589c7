#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "annotations/allocation.hpp"

namespace cellshare {

// Far above any GPU, and low enough that sums of bookings cannot overflow.
inline constexpr std::int64_t kMostGpuBytes = std::int64_t{1} << 44;

struct MigInstance {
  std::string uuid;
  std::string profile;  // "1g.10gb"; empty if unknown, and then it is not offered
  std::int64_t memory_bytes = 0;

  bool operator==(const MigInstance&) const = default;
};

// One entry of the node annotation sharedgpu/gpus.
struct GpuDevice {
  int index = 0;
  std::string uuid;  // empty if unknown
  std::string model;
  std::int64_t memory_bytes = 0;  // 0 if unknown
  bool healthy = true;
  int numa_node = -1;  // -1 if unknown
  bool mig = false;    // split into instances, which are offered in its place
  std::vector<MigInstance> mig_instances;

  bool offered() const { return healthy && !mig; }
  // One of its instances, as a device of its own with the same index.
  GpuDevice part(const MigInstance& instance) const {
    return {index,   instance.uuid, model + " MIG " + instance.profile, instance.memory_bytes,
            healthy, numa_node};
  }
  bool operator==(const GpuDevice&) const = default;
};

// A pod that asks for the vendor's resource, and has reached the node without an allocation.
struct UnbookedPod {
  std::string uid;
  std::vector<GpuGrant> gpus;  // those that it has; none while it waits for some

  bool operator==(const UnbookedPod&) const = default;
};

// What an agent says of its node beside the GPUs.
struct NodeNotes {
  std::string driver_way;  // how containers get the driver, for people to read
  std::string rival;       // another GPU plugin that is on the node, or may be on its way there
  std::vector<std::string> offers;  // the vendor's resources that the agent advertises
  std::vector<UnbookedPod> unbooked;

  bool operator==(const NodeNotes&) const = default;
};

// The GPUs in index order. Both throw InputError.
std::vector<GpuDevice> read_inventory(std::string_view annotation);
NodeNotes read_node_notes(std::string_view annotation);
std::string write_inventory(const std::vector<GpuDevice>& gpus, const NodeNotes& notes = {});

}  // namespace cellshare
