#include <fmt/format.h>

#include <cmath>

#include "annotations/allocation.hpp"
#include "base/error.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"
#include "scheduler/kubernetes/dialects/translation.hpp"

namespace cellshare {
namespace {

std::string whole_number(JsonView notes, const char* key) {
  const auto number = parse_integer(trim(notes[key].text()));
  if (!number || *number < 1)
    reject("{} is {}; write a whole number above 0", key, quote(notes[key].text()));
  return std::to_string(*number);
}

Asked fraction_of(JsonView pod) {
  const JsonView notes = pod["metadata"]["annotations"];
  if (notes["gpu-fraction"] && notes["gpu-memory"])
    reject("give gpu-fraction or gpu-memory, not both");
  Asked asked{notes["gpu-fraction-container-name"].string()};
  if (const auto containers = pod["spec"]["containers"].items();
      asked.container.empty() && !containers.empty())
    asked.container = containers.front()["name"].text();
  const auto is_it = [&](JsonView each) { return each["name"].text() == asked.container; };
  if (std::ranges::none_of(all_containers(pod), is_it))
    reject("gpu-fraction-container-name is {}; name one of the pod's containers",
           quote(asked.container));

  if (notes["gpu-fraction-num-devices"])
    asked.count = whole_number(notes, "gpu-fraction-num-devices");
  if (notes["gpu-memory"]) {
    asked.memory = whole_number(notes, "gpu-memory") + "Mi";
    return asked;
  }
  const auto share = parse_real(trim(notes["gpu-fraction"].text()));
  if (!share || std::isnan(*share) || *share < 0.001 || *share > 1)
    reject("gpu-fraction is {}; write a part from 0.001 to 1", quote(notes["gpu-fraction"].text()));
  // Rounded down, so that three thirds fit.
  asked.request = format_milli(static_cast<int>(*share * kWholeGpu + 1e-6));
  return asked;
}

}  // namespace

void translate_kai(JsonView pod, Translation& into) {
  const JsonView notes = pod["metadata"]["annotations"];
  if (notes["gpu-fraction"] || notes["gpu-memory"]) into.demands.push_back(fraction_of(pod));
  if (pod["spec"]["schedulerName"].text() != "kai-scheduler") return;
  into.takes_over = true;
  for (const JsonView container : all_containers(pod)) {
    if (into.keeps_whole && into.demands.empty()) break;
    if (const auto count = take_resource(container, "nvidia.com/gpu", into); count > 0)
      into.demands.push_back({container["name"].string(), std::to_string(*count)});
  }
  for (const char* key : {"kai.scheduler/queue", "runai/queue"}) {
    if (pod["metadata"]["labels"][key])
      into.warnings.push_back(fmt::format("{} is ignored; the namespace decides the quota", key));
  }
  if (notes["pod-group-name"])
    into.warnings.emplace_back(
        "pod-group-name is ignored; for a gang, use sharedgpu/gang or sharedgpu/group_name");
}

}  // namespace cellshare
