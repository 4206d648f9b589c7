#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "node/agent/node_pod.hpp"
#include "platform/kube/informer.hpp"

namespace cellshare::agent {

// The unfinished pods of one node. Thread-safe.
class NodePods : private kube::Observer {
 public:
  NodePods(kube::Api& api, std::string node_name);

  bool listed() const { return listed_; }
  bool connected() const { return informer_.connected(); }
  // From the watch, which may lag.
  std::vector<NodePod> all() const;
  std::optional<NodePod> with_uid(const std::string& uid) const;

  // From the API server itself, so never older than kubelet's copy. Nothing if no such pod is on
  // this node. Throws InputError if the server gives no answer.
  std::optional<NodePod> fetch(const std::string& space, const std::string& name,
                               const std::stop_token& stop) const;

 private:
  void list_begins() override;
  void list_ends(const std::stop_token& stop) override;
  void changed(JsonView pod) override;
  void deleted(JsonView pod) override;

  kube::Api& api_;
  const std::string node_name_;
  mutable std::mutex mutex_;
  std::map<std::string, NodePod> by_uid_;
  std::set<std::string> in_list_;  // the UIDs seen since a list began
  std::atomic<bool> listed_ = false;
  kube::Informer informer_;
};

}  // namespace cellshare::agent
