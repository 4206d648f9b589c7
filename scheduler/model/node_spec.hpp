#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "annotations/inventory.hpp"
#include "scheduler/model/constraints.hpp"
#include "scheduler/model/resources.hpp"
#include "topology/link_matrix.hpp"

namespace cellshare {

struct GpuSpec {
  GpuDevice device;
  std::string cell_id;
  int model_priority = 0;
  std::string resource;  // the vendor's, if our agent advertises it as that
  int instance = -1;     // its number on the card, if it is a MIG instance
  int part = kWholeGpu;  // of the card

  // "2", or "2.1" for an instance.
  std::string number() const {
    return std::to_string(device.index) + (instance < 0 ? "" : '.' + std::to_string(instance));
  }
  bool operator==(const GpuSpec&) const = default;
};

struct EnclosingCell {
  std::string type;  // in lower case
  std::string path;  // empty for the node's own cell
  std::string id;

  bool operator==(const EnclosingCell&) const = default;
};

// A driver's pod may also restart with the modules left loaded, which needs no GPU to be free.
enum class DriverUpgrade : std::uint8_t { kNone, kNeedsGpus, kRestarting };

// What a node is, whatever runs on it.
struct NodeSpec {
  std::string name;
  bool managed = false;  // its GPUs are ours to share
  bool inventory_broken = false;
  bool mig_unknown = false;  // some of its GPUs are split, and nothing says which
  bool cordoned = false;
  DriverUpgrade driver_upgrade = DriverUpgrade::kNone;
  Resources allocatable;
  Labels labels;
  std::vector<Taint> taints;
  std::vector<GpuSpec> gpus;         // in index order; empty unless managed
  LinkMatrix links{0};               // by position in `gpus`
  std::vector<EnclosingCell> cells;  // outermost first
  std::vector<std::string> addresses;
  std::vector<std::string> warnings;
  std::string owner;                // who else can hand out its GPUs, if it is not managed for that
  std::vector<GpuDevice> excluded;  // by the settings, and not among `gpus`
  std::vector<std::string> offers;  // the vendor's resources that our agent advertises
  std::vector<UnbookedPod> unbooked;

  bool is_offering(std::string_view resource) const {
    return std::ranges::count(offers, resource) > 0;
  }
  bool needs_gpus_free() const { return driver_upgrade == DriverUpgrade::kNeedsGpus; }
  // Whether a position means the same GPU in both.
  bool same_gpus(const NodeSpec& other) const {
    return std::ranges::equal(gpus, other.gpus, [](const GpuSpec& a, const GpuSpec& b) {
      return a.device.index == b.device.index && a.device.uuid == b.device.uuid &&
             a.device.memory_bytes == b.device.memory_bytes;
    });
  }
  bool operator==(const NodeSpec&) const = default;
};

}  // namespace cellshare
