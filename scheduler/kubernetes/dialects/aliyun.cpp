#include "scheduler/kubernetes/dialects/aliyun.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "scheduler/kubernetes/dialects/translation.hpp"

namespace cellshare {

void translate_aliyun(JsonView pod, Translation& into) {
  constexpr std::string_view kResource = "aliyun.com/gpu-mem";
  // Its plugin can be set to count in MiB, and such a pod would wait for ever.
  constexpr std::int64_t kMostGib = 512;
  std::int64_t total = 0;
  for (const JsonView container : all_containers(pod)) {
    const std::int64_t gib = take_resource(container, kResource, into).value_or(0);
    if (gib == 0) continue;
    if (gib > kMostGib) reject("{} is {}, which no GPU has; write it in GiB", kResource, gib);
    total += gib;
    into.demands.push_back({.container = container["name"].string(),
                            .memory = fmt::format("{}Gi", gib),
                            .variables = {{aliyun::kContainerMemory, std::to_string(gib)},
                                          {aliyun::kPodMemory, std::nullopt},
                                          {aliyun::kGpuMemory, std::nullopt}}});
  }
  if (total > 0) into.annotations.emplace(aliyun::kPodMemory, std::to_string(total));
}

}  // namespace cellshare
