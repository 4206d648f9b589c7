#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "node/agent/node_pod.hpp"
#include "node/agent/node_watch.hpp"

namespace cellshare::agent {

// Of a pod, or a pod template.
GpuPlugin gpu_plugin_in(JsonView pod);

// The socket in kubelet's folder at which the vendor's plugin answers, whatever its image is called
// and if it runs outside any pod. Empty if there is none.
std::string vendor_socket(const std::filesystem::path& kubelet_dir, bool nvidia);

// Finds another GPU plugin that has yet to offer this node's GPUs, but is about to. Pods that we
// placed before it registered would have their GPUs handed out again. For one thread.
class Rivals {
 public:
  // DaemonSets count only for so long after the node was made.
  Rivals(kube::Api& api, std::chrono::milliseconds new_for) : api_(api), new_for_(new_for) {}

  // Its pod or DaemonSet; empty if there is none. Throws if the API server does not answer.
  std::string find(const NodeState& node, const std::vector<NodePod>& pods, bool nvidia,
                   const std::stop_token& stop);

 private:
  std::string find_daemon_set(const NodeState& node, bool nvidia, const std::stop_token& stop);

  kube::Api& api_;
  const std::chrono::milliseconds new_for_;
  std::optional<std::string> daemon_set_;                   // as last listed
  std::map<std::string, std::string, std::less<>> labels_;  // that the node had then
  std::chrono::steady_clock::time_point listed_;
};

}  // namespace cellshare::agent
