#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "scheduler/kubernetes/dialects/vgpu.hpp"

namespace cellshare {
namespace {

constexpr VgpuNames kHami{"nvidia.com/gpu", "nvidia.com/gpumem", "nvidia.com/gpumem-percentage",
                          "nvidia.com/gpucores", "nvidia.com/vgpu-mode"};

void translate_choice(JsonView notes, Translation& into) {
  for (const auto type : tokens(notes["nvidia.com/use-gputype"].text(), ","))
    into.models.push_back(fmt::format("*{}*", type));
  for (const auto type : tokens(notes["nvidia.com/nouse-gputype"].text(), ","))
    into.models.push_back(fmt::format("!*{}*", type));
  for (const char* key : {"nvidia.com/use-gpuuuid", "nvidia.com/nouse-gpuuuid"}) {
    if (!trim(notes[key].text()).empty()) {
      reject(
          "cellshare cannot honour {}; choose by nvidia.com/use-gputype or a nodeSelector, or keep "
          "a GPU from all pods with excludeGpus",
          key);
    }
  }
  const auto has_several = [](const Asked& each) { return !each.count.empty(); };
  if (lower(notes["nvidia.com/numa-bind"].text()) == "true" &&
      std::ranges::any_of(into.demands, has_several))
    reject(
        "cellshare prefers GPUs of one NUMA node, but cannot promise them; remove "
        "nvidia.com/numa-bind");
}

// Our policies choose the node and the GPU together.
void translate_policies(JsonView notes, Translation& into) {
  for (const char* key : {"hami.io/gpu-scheduler-policy", "hami.io/node-scheduler-policy"}) {
    const std::string policy = lower(trim(notes[key].text()));
    // Links always count.
    if (policy.empty() || policy == into.policy || policy == "topology-aware") continue;
    if (into.policy.empty() && (policy == "binpack" || policy == "spread")) {
      into.policy = policy;
    } else {
      into.warnings.push_back(fmt::format(
          "{} is ignored; one policy, binpack or spread, chooses the node and the GPU", key));
    }
  }
}

}  // namespace

void translate_hami(JsonView pod, Translation& into) {
  if (!into.resources.contains(std::string(kHami.count))) translate_vgpus(pod, kHami, into);
  for (const JsonView container : all_containers(pod)) {
    if (take_resource(container, "nvidia.com/priority", into))
      into.warnings.emplace_back(
          "nvidia.com/priority is ignored; use sharedgpu/priority or a PriorityClass");
  }
  translate_choice(pod["metadata"]["annotations"], into);
  translate_policies(pod["metadata"]["annotations"], into);
}

}  // namespace cellshare
