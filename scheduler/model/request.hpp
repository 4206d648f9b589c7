#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "annotations/gpu_resources.hpp"
#include "config/settings.hpp"
#include "scheduler/model/device.hpp"
#include "scheduler/model/resources.hpp"

namespace cellshare {

// What one container asks for, or all of a pod's containers together.
struct Demand {
  int count = 1;
  int share = 0;  // these three are on each GPU
  int limit = kWholeGpu;
  std::int64_t memory_bytes = 0;  // 0 means in proportion to the share
  std::string container;          // empty for the whole pod
  bool init = false;              // it ends before the next container starts
  bool counted = false;           // by gpu_count
  int memory_part = 0;            // in place of memory_bytes: thousandths of the GPU's
  std::string resource;           // the vendor's, if the pod asks by that

  bool states_memory() const { return memory_bytes > 0 || memory_part > 0; }
  // A share is of a whole GPU's time, which means nothing on a MIG instance.
  bool suits_instance() const { return share == 0 && memory_bytes > 0 && count == 1; }
  Booked on(std::int64_t gpu_bytes) const {
    if (memory_bytes > 0) return {share, memory_bytes};
    // At least a byte, so that it cannot go to a GPU of unknown size.
    if (memory_part > 0)
      return {share, std::max<std::int64_t>(1, gpu_bytes * memory_part / kWholeGpu)};
    return {share, gpu_bytes * share / kWholeGpu};
  }
  bool operator==(const Demand&) const = default;
};

// One for each of the vendor's resources. It is for the whole pod, and kubelet divides it.
std::vector<Demand> vendor_demands(const Resources& asked);
bool has_vendor_resource(const Resources& asked);

// Who may share a pod's GPUs. Each value begins with the namespace and a slash.
struct Sharing {
  std::string affinity;
  std::string anti_affinity;
  std::string exclusion;

  bool limited() const { return !affinity.empty() || !anti_affinity.empty() || !exclusion.empty(); }
  bool tolerates(const Sharing& other) const {
    return exclusion == other.exclusion &&
           (anti_affinity.empty() || anti_affinity != other.anti_affinity);
  }
  bool operator==(const Sharing&) const = default;
};

struct Request {
  std::vector<Demand> demands;  // in the order that the containers start
  Resources host;
  std::vector<std::string> models;  // model keys, sorted; empty means any
  int priority = 0;                 // sharedgpu/priority
  std::optional<Policy> policy;     // in place of the cluster's
  Sharing sharing;
  bool vendor_gpus = false;   // asks for a resource by which a plugin could give it any GPU
  bool as_resources = false;  // its demands are written as container resources, not as keys

  bool wants_gpus() const { return !demands.empty(); }
  // Then a node of the vendor's own plugin will do too, where nothing is booked.
  bool in_vendor_form() const { return wants_gpus() && !demands.front().resource.empty(); }
  bool guaranteed() const { return priority > 0; }

  // The most that the containers need at once, where `amount` gives each one's need by its number.
  // As for CPU, containers and sidecars add up, and an init container runs beside earlier sidecars.
  template <typename Amount>
  std::int64_t peak(Amount amount) const {
    std::int64_t running = 0;
    std::int64_t most = 0;
    for (std::size_t number = 0; number < demands.size(); ++number) {
      const std::int64_t with_it = running + amount(number);
      most = std::max(most, with_it);
      if (!demands[number].init) running = with_it;
    }
    return most;
  }
  // Over all its GPUs.
  int total_share() const {
    return static_cast<int>(
        peak([&](std::size_t each) { return demands[each].count * demands[each].share; }));
  }
  // What it books on one GPU, given each demand's GPUs.
  Booked on(std::span<const GpuMask> gpus, int position, std::int64_t gpu_bytes) const {
    const auto of = [&](std::size_t each) {
      return gpus[each][position] ? demands[each].on(gpu_bytes) : Booked{};
    };
    return {static_cast<int>(peak([&](std::size_t each) { return of(each).share; })),
            peak([&](std::size_t each) { return of(each).bytes; })};
  }

  bool operator==(const Request&) const = default;
};

}  // namespace cellshare
