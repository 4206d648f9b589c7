#include "scheduler/kubernetes/resources_reader.hpp"

#include <algorithm>

#include "annotations/keys.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"

namespace cellshare {
namespace {

std::int64_t amount(JsonView quantity, std::int64_t scale) {
  if (!quantity) return 0;
  return std::min(parse_quantity(quantity.text(), scale).value_or(Quantity{}).value,
                  Resources::kMost);
}

Resources sum(Resources a, const Resources& b) {
  a.add(b);
  for (std::int64_t* each : {&a.cpu_milli, &a.memory_bytes})
    *each = std::min(*each, Resources::kMost);
  for (auto& [name, each] : a.others) each = std::min(each, Resources::kMost);
  return a;
}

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

void add_gpu_resources(JsonView list, GpuResources& found) {
  for (const auto& [name, quantity] : list.members()) {
    const auto slash = name.find('/');
    if (slash == name.npos || name.starts_with("sharedgpu/") || amount(quantity, 1) == 0) continue;
    // AMD's partitions have names such as cpx_nps4.
    if (name == "nvidia.com/gpu" || name == "nvidia.com/gpu.shared" || name == "amd.com/gpu" ||
        (name.starts_with("amd.com/") && name.find("x_nps") != name.npos)) {
      found.vendor = name;
    } else if (name.starts_with("nvidia.com/mig-")) {
      found.mig = name;
    } else if (names_gpus(name.substr(slash + 1))) {
      found.other = name;
    }
  }
}

}  // namespace

Resources read_resources(JsonView list) {
  Resources read;
  for (const auto& [name, quantity] : list.members()) {
    if (name == keys::kMilliResource || name == keys::kMemoryResource)
      continue;  // no node has them
    if (const auto each = amount(quantity, name == "cpu" ? 1000 : 1); each > 0) read[name] = each;
  }
  return read;
}

GpuResources gpu_resources(JsonView list) {
  GpuResources found;
  add_gpu_resources(list, found);
  return found;
}

Resources pod_resources(JsonView spec) {
  Resources running;
  Resources starting;
  for (const JsonView container : spec["initContainers"].items()) {
    const Resources with_it = sum(running, read_resources(container["resources"]["requests"]));
    starting.raise_to(with_it);
    if (container["restartPolicy"].text() == "Always") running = with_it;  // a sidecar
  }
  for (const JsonView container : spec["containers"].items()) {
    running = sum(std::move(running), read_resources(container["resources"]["requests"]));
  }
  // The API server keeps a request for the whole pod at or above its containers' sum.
  running.raise_to(read_resources(spec["resources"]["requests"]));
  running.raise_to(starting);
  running.pods = 1;
  return sum(std::move(running), read_resources(spec["overhead"]));
}

std::vector<JsonView> all_containers(JsonView pod) {
  std::vector<JsonView> all = pod["spec"]["initContainers"].items();
  std::ranges::copy(pod["spec"]["containers"].items(), std::back_inserter(all));
  return all;
}

GpuResources pod_gpu_resources(JsonView pod) {
  GpuResources found;
  for (const JsonView container : all_containers(pod))
    add_gpu_resources(container["resources"]["limits"], found);
  return found;
}

}  // namespace cellshare
