#include "node/agent/excesses.hpp"

#include "base/error.hpp"
#include "base/json_writer.hpp"
#include "base/quantity.hpp"
#include "node/agent/events.hpp"

namespace cellshare::agent {
namespace {

// As kubelet does under memory pressure, whatever its disruption budget: the neighbour has one too.
// False if it has gone already.
bool delete_pod(kube::Api& api, const NodePod& pod, const std::stop_token& stop) {
  const auto reply = api.send({.method = "DELETE",
                               .target = kube::pod_path(pod.space, pod.name),
                               .content_type = "application/json",
                               .body = dump_json({{"preconditions", {{"uid", pod.uid}}}})},
                              stop);
  if (reply.ok() || reply.status == 404 || reply.status == 409) return reply.ok();
  reject("cannot evict pod {}/{}: {}", pod.space, pod.name, kube::describe_failure(reply));
}

Notice notice_of(const Excess& excess) {
  const std::string figures = fmt::format("{} MiB of GPU {}, and booked {} MiB", excess.used / kMiB,
                                          excess.gpu, excess.booked / kMiB);
  if (excess.evict) {
    return {"GPUMemoryEvicted",
            fmt::format("Evicted: it used {}, so another pod could not have the memory that it "
                        "booked. Raise sharedgpu/gpu_mem, or use less.",
                        figures)};
  }
  return {"GPUMemoryExceeded",
          fmt::format("It uses {}. It may be evicted if another pod's booking needs that memory. "
                      "Raise sharedgpu/gpu_mem, or keep within $CELLSHARE_GPU_MEMORY bytes.",
                      figures)};
}

}  // namespace

void act_on_excesses(kube::Api& api, const std::string& node_name,
                     const std::vector<Excess>& excesses, const std::stop_token& stop) {
  // Evictions first, while the measurement is fresh.
  for (const bool evicting : {true, false}) {
    for (const Excess& excess : excesses) {
      const NodePod& pod = *excess.pod;
      if (excess.evict != evicting || (evicting && !delete_pod(api, pod, stop))) continue;
      post_event(api, node_name, {pod.name, pod.uid, pod.space}, notice_of(excess), stop);
    }
  }
}

}  // namespace cellshare::agent
