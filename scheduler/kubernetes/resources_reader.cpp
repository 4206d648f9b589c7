#include "scheduler/kubernetes/resources_reader.hpp"

#include <algorithm>

#include "annotations/keys.hpp"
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
    if (name == keys::kMilliResource || name == keys::kMemoryResource)
      continue;  // no node has them
    if (const auto each = amount(quantity, name == "cpu" ? 1000 : 1); each > 0) read[name] = each;
  }
  return read;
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
  for (const JsonView container : all_containers(pod)) found.add(container["resources"]["limits"]);
  return found;
}

}  // namespace cellshare
