#include "scheduler/kubernetes/dialects/vgpu.hpp"

namespace cellshare {

void translate_volcano(JsonView pod, Translation& into) {
  translate_vgpus(
      pod,
      {"volcano.sh/vgpu-number", "volcano.sh/vgpu-memory", "volcano.sh/vgpu-memory-percentage",
       "volcano.sh/vgpu-cores", "volcano.sh/vgpu-mode"},
      into);
  if (!into.demands.empty() && pod["metadata"]["annotations"]["scheduling.volcano.sh/queue-name"])
    into.warnings.emplace_back("Volcano's queue is ignored; the namespace decides the quota");
}

}  // namespace cellshare
