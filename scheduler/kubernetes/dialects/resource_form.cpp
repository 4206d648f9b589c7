#include "scheduler/kubernetes/dialects/resource_form.hpp"

#include "annotations/allocation.hpp"
#include "annotations/keys.hpp"
#include "base/quantity.hpp"
#include "scheduler/kubernetes/resources_reader.hpp"

namespace cellshare::resource_form {

std::vector<std::pair<std::string, std::string>> as_keys(JsonView pod, const PodKeys& own) {
  std::vector<std::pair<std::string, std::string>> written;
  for (const JsonView container : all_containers(pod)) {
    const JsonView limits = container["resources"]["limits"];
    const auto amount = [&](std::string_view name) {
      return limits[name] ? parse_quantity(limits[name].text()).value_or(Quantity{}).value : 0;
    };
    const auto write = [&](std::string_view key, std::string value) {
      written.emplace_back(keys::of_container(key, container["name"].text()), std::move(value));
    };
    const std::int64_t milli = amount(keys::kMilliResource);
    const std::int64_t bytes = amount(keys::kMemoryResource);
    if (milli > kWholeGpu && milli % kWholeGpu != 0)
      reject("{} is {}; above 1000 it counts whole GPUs, so write a multiple of 1000",
             keys::kMilliResource, milli);
    if (milli > 0) write(keys::kRequest, format_milli(milli));
    // It is for all of the container's GPUs together, as a quota counts it.
    if (bytes > 0)
      write(keys::kMemory, std::to_string(bytes / std::max<std::int64_t>(1, milli / kWholeGpu)));
  }
  if (written.empty()) return written;
  for (const KeyValues* pairs : {&own.labels, &own.annotations}) {
    for (const auto& [key, value] : *pairs) {
      if (keys::is_demand(key))
        reject("the pod has {} beside the resource {} or {}; remove one", quote(key),
               keys::kMilliResource, keys::kMemoryResource);
    }
  }
  return written;
}

}  // namespace cellshare::resource_form
