#include "scheduler/sim/api_server.hpp"

namespace cellshare::sim {

const SimNode* ApiServer::node(std::string_view name) const {
  const auto found = positions_.find(name);
  return found == positions_.end() ? nullptr : &nodes_[found->second];
}

SimPod* ApiServer::pod(std::string_view uid) {
  const auto found = pods_.find(uid);
  return found == pods_.end() ? nullptr : &found->second;
}

SimNode& ApiServer::entry(const std::string& name) {
  const auto [found, added] = positions_.try_emplace(name, nodes_.size());
  return added ? nodes_.emplace_back(SimNode{{.name = name}}) : nodes_[found->second];
}

void ApiServer::set_node(NodeSpec spec) {
  SimNode& node = entry(spec.name);
  node.spec = std::move(spec);
  node.exists = true;
  watcher_(event::NodeChanged{node.spec});
}

void ApiServer::remove_node(const std::string& name) {
  entry(name).exists = false;
  watcher_(event::NodeRemoved{name});
}

void ApiServer::set_group(const std::string& key, std::optional<GroupSize> size) {
  groups_.erase(key);
  if (size) groups_[key] = *size;
  watcher_(event::GroupChanged{key, size});
}

void ApiServer::set_claim(const event::ClaimChanged& claim) {
  watcher_(facts_.emplace_back(claim));
}

void ApiServer::set_quota(const event::QuotaChanged& quota) {
  watcher_(facts_.emplace_back(quota));
}

void ApiServer::occupy(const SimPod& pod, const std::string& node, int sign) {
  if (node.empty()) return;
  SimNode& host = entry(node);
  host.used.add(pod.pod.request.host, sign);
  const auto list_in = [&](std::vector<const SimPod*>& pods) {
    if (sign > 0) pods.push_back(&pod);
    if (sign < 0) std::erase(pods, &pod);
  };
  list_in(host.pods);
  if (!pod.pod.constraints.anti_affinity.empty()) list_in(repellers_);
}

SimPod& ApiServer::create(SimPod pod) {
  const std::string uid = pod.pod.ref.uid;
  SimPod& stored = pods_[uid] = std::move(pod);
  stored.bound_at = now_;
  occupy(stored, stored.node, 1);
  publish(stored);
  return stored;
}

void ApiServer::publish(const SimPod& pod) {
  watcher_(event_of(pod));
}

void ApiServer::assume(SimPod& pod, const std::string& node) {
  occupy(pod, std::exchange(pod.assumed_on, node), -1);
  occupy(pod, node, 1);
}

void ApiServer::bind(SimPod& pod, Allocation allocation, std::string group_state) {
  assume(pod, "");
  pod.node = allocation.node;
  pod.allocation = std::move(allocation);
  pod.group_state = std::move(group_state);
  pod.bound_at = now_;
  pod.pod.moved_from = pod.allocation.moved_from;
  occupy(pod, pod.node, 1);
  publish(pod);
}

void ApiServer::succeed(SimPod& pod) {
  if (pod.runs()) occupy(pod, pod.node, -1);
  pod.succeeded = true;
  publish(pod);
}

void ApiServer::erase(const std::string& uid) {
  const auto gone = pods_.extract(uid);
  if (!gone) return;
  const SimPod& pod = gone.mapped();
  occupy(pod, pod.runs() ? pod.node : pod.assumed_on, -1);
  watcher_(event::PodGone{gone.key()});
}

Event ApiServer::event_of(const SimPod& stored) const {
  const Pod& pod = stored.pod;
  if (stored.succeeded) return event::PodSucceeded{pod.ref.uid, pod.gang, pod.controller};
  if (stored.waits()) return event::PodPending{pod, stored.ours};
  event::PodBound bound{pod.ref.uid,
                        stored.node,
                        {.vendor_gpus = pod.request.vendor_gpus,
                         .ours = !stored.group_state.empty() ||
                                 (!stored.allocation.gpus.empty() && !pod.request.in_vendor_form()),
                         .gang_starting = stored.group_state == "starting",
                         .preempted = stored.preempted,
                         .replaceable = !pod.controller.empty(),
                         .priority = pod.priority,
                         .host = pod.request.host,
                         .ns = pod.ref.ns,
                         .name = pod.ref.name,
                         .labels = LabelDigest(pod.labels),
                         .shared_traits = traits_of(pod, stored.allocation.containers)}};
  for (const GpuGrant& grant : stored.allocation.gpus) bound.booking.gpus.push_back({grant});
  if (pod.movable && !stored.allocation.gpus.empty())
    bound.booking.movable = std::make_shared<const Pod>(pod);
  bound.age = std::chrono::floor<std::chrono::seconds>(now_ - stored.bound_at);
  if (stored.deleted_by)
    bound.grace_left = std::chrono::ceil<std::chrono::seconds>(*stored.deleted_by - now_);
  return bound;
}

void ApiServer::list(const Watcher& to) const {
  for (const auto& [uid, pod] : pods_) to(event_of(pod));
  for (const auto& [key, size] : groups_) to(event::GroupChanged{key, size});
  for (const Event& fact : facts_) to(fact);
  for (const SimNode& node : nodes_) {
    if (node.exists) to(event::NodeChanged{node.spec});
  }
}

}  // namespace cellshare::sim
