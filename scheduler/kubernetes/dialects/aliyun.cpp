#include <fmt/format.h>

#include "scheduler/kubernetes/dialects/translation.hpp"

namespace cellshare {

void translate_aliyun(JsonView pod, Translation& into) {
  for (const JsonView container : all_containers(pod)) {
    if (const auto gib = take_resource(container, "aliyun.com/gpu-mem", into); gib > 0)
      into.demands.push_back(
          {.container = container["name"].string(), .memory = fmt::format("{}Gi", *gib)});
  }
}

}  // namespace cellshare
