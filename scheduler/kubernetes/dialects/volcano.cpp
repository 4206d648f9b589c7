#include "scheduler/kubernetes/dialects/vgpu.hpp"

namespace cellshare {

void translate_volcano(JsonView pod, Translation& into) {
  const std::size_t before = into.demands.size();
  translate_vgpus(
      pod,
      {"volcano.sh/vgpu-number", "volcano.sh/vgpu-memory", "volcano.sh/vgpu-memory-percentage",
       "volcano.sh/vgpu-cores", "volcano.sh/vgpu-mode"},
      into);
  if (into.demands.size() == before) return;
  translate_choice(pod["metadata"]["annotations"], into);
  if (pod["metadata"]["annotations"]["scheduling.volcano.sh/queue-name"])
    into.warnings.emplace_back("Volcano's queue is ignored; the namespace decides the quota");
}

}  // namespace cellshare
