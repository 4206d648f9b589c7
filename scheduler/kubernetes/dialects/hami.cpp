#include <fmt/format.h>

#include "base/text.hpp"
#include "scheduler/kubernetes/dialects/vgpu.hpp"

namespace cellshare {
namespace {

constexpr VgpuNames kHami{"nvidia.com/gpu", "nvidia.com/gpumem", "nvidia.com/gpumem-percentage",
                          "nvidia.com/gpucores", "nvidia.com/vgpu-mode"};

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
  const JsonView notes = pod["metadata"]["annotations"];
  const bool is_plain = into.keeps_whole && into.demands.empty() &&
                        pod_gpu_resources(pod).other.empty() && !notes[kHami.mode] &&
                        !notes["nvidia.com/numa-bind"];
  if (!is_plain && !into.resources.contains(std::string(kHami.count)))
    translate_vgpus(pod, kHami, into);
  for (const JsonView container : all_containers(pod)) {
    if (take_resource(container, "nvidia.com/priority", into))
      into.warnings.emplace_back(
          "nvidia.com/priority is ignored; use sharedgpu/priority or a PriorityClass");
  }
  if (notes["hami.io/vulkan"])
    into.warnings.emplace_back("hami.io/vulkan is ignored; Vulkan's memory is not capped");
  translate_choice(notes, into);
  translate_policies(notes, into);
}

}  // namespace cellshare
