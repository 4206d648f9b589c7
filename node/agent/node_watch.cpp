#include "node/agent/node_watch.hpp"

#include <spdlog/spdlog.h>

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"

namespace cellshare::agent {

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
