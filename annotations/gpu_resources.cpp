#include "annotations/gpu_resources.hpp"

#include <algorithm>

#include "base/quantity.hpp"
#include "base/text.hpp"

namespace cellshare {
namespace {

// As in gpu-mem, gpu.hami, vgpu-number, gpumem or vcuda-core, but not a network card that is named
// for the GPU beside it.
bool names_gpus(std::string_view name) {
  const auto words = tokens(name, "-._");
  const auto has = [&](std::initializer_list<std::string_view> stems) {
    return std::ranges::any_of(words, [&](std::string_view word) {
      return std::ranges::any_of(stems, [&](auto stem) { return word.starts_with(stem); });
    });
  };
  return has({"gpu", "vgpu", "qgpu", "sharedgpu", "vcuda"}) &&
         !has({"rdma", "sriov", "nic", "net", "roce", "ib", "gpudirect", "licen"});
}

}  // namespace

bool is_gpu_resource(std::string_view name) {
  GpuResources found;
  found.add(name);
  return found.any();
}

bool offers_instances_as_gpus(const std::function<std::string_view(std::string_view)>& label) {
  return label("nvidia.com/mig.strategy") == "single" ||
         !label("cloud.google.com/gke-gpu-partition-size").empty();
}

// A resource's name cannot have the plus of "1g.5gb+me".
std::string mig_resource(std::string_view profile, bool as_gpus) {
  return as_gpus ? std::string(kNvidiaGpu) : std::string(kMigPrefix) + replaced(profile, "+", ".");
}

void GpuResources::add(std::string_view name) {
  const auto slash = name.find('/');
  if (slash == name.npos || name.starts_with("sharedgpu/")) return;
  // AMD's partitions have names such as cpx_nps4.
  if (name == kNvidiaGpu || name == "nvidia.com/gpu.shared" || name == kAmdGpu ||
      (name.starts_with("amd.com/") && name.find("x_nps") != name.npos)) {
    vendor = name;
  } else if (name.starts_with(kMigPrefix)) {
    mig = name;
  } else if (names_gpus(name.substr(slash + 1))) {
    other = name;
  }
}

void GpuResources::add(JsonView list, std::span<const std::string> except) {
  for (const auto& [name, quantity] : list.members()) {
    if (name.find('/') != name.npos && std::ranges::count(except, name) == 0 &&
        parse_quantity(quantity.text()).value_or(Quantity{}).value > 0)
      add(name);
  }
}

GpuResources gpu_resources(JsonView list, std::span<const std::string> except) {
  GpuResources found;
  found.add(list, except);
  return found;
}

}  // namespace cellshare
