#include "scheduler/kubernetes/resources_reader.hpp"

#include <algorithm>

#include "base/quantity.hpp"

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

}  // namespace

Resources read_resources(JsonView list) {
  Resources read;
  for (const auto& [name, quantity] : list.members()) {
    if (const auto each = amount(quantity, name == "cpu" ? 1000 : 1); each > 0) read[name] = each;
  }
  return read;
}

bool has_vendor_gpus(JsonView list) {
  // Whole and time-sliced GPUs, MIG instances, and AMD's partitions such as cpx_nps4.
  const auto is_gpu = [](std::string_view name) {
    return name == "nvidia.com/gpu" || name == "nvidia.com/gpu.shared" ||
           name.starts_with("nvidia.com/mig-") || name == "amd.com/gpu" ||
           (name.starts_with("amd.com/") && name.find("x_nps") != name.npos);
  };
  return std::ranges::any_of(list.members(), [&](const auto& each) {
    return is_gpu(each.first) && amount(each.second, 1) > 0;
  });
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

bool asks_vendor_for_gpus(JsonView spec) {
  const auto asks = [](JsonView container) {
    return has_vendor_gpus(container["resources"]["limits"]);
  };
  return std::ranges::any_of(spec["containers"].items(), asks) ||
         std::ranges::any_of(spec["initContainers"].items(), asks);
}

}  // namespace cellshare
