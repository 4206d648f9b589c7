#include "node/agent/node_watch.hpp"

#include <spdlog/spdlog.h>

#include "annotations/gpu_resources.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"

namespace cellshare::agent {

// The GPU Operator may pause its own clients by their labels, in place of a cordon.
bool NodeState::is_being_serviced() const {
  return cordoned || std::ranges::any_of(labels, [](const auto& each) {
           return each.first.starts_with("nvidia.com/gpu.deploy.") &&
                  each.second.find("paused-for-") != std::string::npos;
         });
}

NodeWatch::NodeWatch(kube::Api& api, const std::string& node_name)
    : node_name_(node_name), informer_(api, "/api/v1/nodes", "metadata.name=" + node_name, *this) {}

std::shared_ptr<const NodeState> NodeWatch::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

void NodeWatch::store(std::shared_ptr<const NodeState> state) {
  const std::lock_guard lock(mutex_);
  current_ = std::move(state);
}

void NodeWatch::list_begins() {
  in_list_ = false;
}

void NodeWatch::list_ends(const std::stop_token& /*stop*/) {
  if (in_list_) return;
  store(nullptr);
  spdlog::warn("waiting for the node {}; --node-name must be a name from `kubectl get nodes`",
               quote(node_name_));
}

void NodeWatch::changed(JsonView node) {
  in_list_ = true;
  const auto pods = parse_quantity(node["status"]["capacity"]["pods"].text());
  NodeState state{.name = node_name_,
                  .uid = node["metadata"]["uid"].string(),
                  .pod_capacity = pods ? pods->value : 0,
                  .cordoned = node["spec"]["unschedulable"].boolean() == true};
  state.has_other_sharing = !gpu_resources(node["status"]["allocatable"]).other.empty();
  state.has_had_gpus =
      std::ranges::any_of(node["status"]["capacity"].members(),
                          [](const auto& each) { return is_gpu_resource(each.first); });
  if (const auto created = parse_timestamp(node["metadata"]["creationTimestamp"].text()))
    state.created = *created;
  for (const auto& [key, value] : node["metadata"]["labels"].members())
    state.labels.emplace(key, value.text());
  for (const auto& [key, value] : node["metadata"]["annotations"].members()) {
    state.annotations.emplace(key, value.text());
  }
  store(std::make_shared<const NodeState>(std::move(state)));
}

void NodeWatch::deleted(JsonView /*node*/) {
  store(nullptr);
}

}  // namespace cellshare::agent
