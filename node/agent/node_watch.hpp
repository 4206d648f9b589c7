#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "platform/kube/informer.hpp"

namespace cellshare::agent {

struct NodeState {
  std::string name;
  std::string uid;
  std::map<std::string, std::string> annotations;
  std::map<std::string, std::string, std::less<>> labels;
  std::int64_t pod_capacity = 0;
  bool cordoned = false;
  std::chrono::system_clock::time_point created;
  bool has_had_gpus = false;       // from some plugin; kubelet leaves the name, with a count of 0
  bool has_other_sharing = false;  // another system that shares GPUs offers its resource

  bool is_being_serviced() const;
};

// Follows this node's own object. Thread-safe.
class NodeWatch : private kube::Observer {
 public:
  NodeWatch(kube::Api& api, const std::string& node_name);

  // Null while there is no such node; the same pointer until the object changes.
  std::shared_ptr<const NodeState> current() const;

 private:
  void list_begins() override;
  void list_ends(const std::stop_token& stop) override;
  void changed(JsonView node) override;
  void deleted(JsonView node) override;
  void store(std::shared_ptr<const NodeState> state);

  const std::string node_name_;
  mutable std::mutex mutex_;
  std::shared_ptr<const NodeState> current_;
  bool in_list_ = false;
  kube::Informer informer_;
};

}  // namespace cellshare::agent
