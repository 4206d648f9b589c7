#include "scheduler/server/verbs/scheduler_config.hpp"

#include <fmt/core.h>

#include "annotations/keys.hpp"
#include "base/json.hpp"

namespace cellshare {

std::string scheduler_config(const SchedulerConfigOptions& options) {
  return fmt::format(R"(apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: {kubeconfig}
  qps: 2000
  burst: 4000
leaderElection:
  # Not the default Lease, which is the cluster's own scheduler's.
  leaderElect: true
  resourceNamespace: kube-system
  resourceName: {name}
  leaseDuration: 10s
  renewDeadline: 7s
  retryPeriod: 2s
# With a sample of the nodes, a pod can fail although another node has room.
percentageOfNodesToScore: 100
profiles:
  - schedulerName: {name}
    pluginConfig:
      # These state a GPU request, and no node has them.
      - name: NodeResourcesFit
        args:
          ignoredResources: [sharedgpu/milli, sharedgpu/memory]
extenders:
  - urlPrefix: {url}
    filterVerb: filter
    prioritizeVerb: prioritize
    preemptVerb: preempt
    bindVerb: bind
    weight: 1
    nodeCacheCapable: true
    httpTimeout: 40s
)",
                     fmt::arg("kubeconfig", json_string(options.kubeconfig)),
                     fmt::arg("name", keys::kSchedulerName),
                     fmt::arg("url", json_string(options.url)));
}

}  // namespace cellshare
