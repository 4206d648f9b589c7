#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "scheduler/engine/events.hpp"
#include "scheduler/state/ledger.hpp"

namespace cellshare::sim {

// A pod, with what the engine cannot see of it.
struct SimPod {
  Pod pod;
  bool ours = true;  // it names our scheduler
  bool claim_missing = false;
  std::set<std::string> volume_nodes;  // where its volume can be mounted; empty for anywhere
  bool guarded = false;                // by a disruption budget
  std::chrono::seconds grace{0};
  bool stuck = false;  // it never ends once it is deleted

  std::string node;
  std::string assumed_on;  // by kube-scheduler, while it waits in bind
  Allocation allocation;
  std::string group_state;
  Time bound_at;
  std::optional<Time> deleted_by;
  bool preempted = false;  // by kube-scheduler
  bool succeeded = false;

  bool runs() const { return !node.empty() && !succeeded; }
  bool waits() const { return node.empty() && !succeeded; }
};

struct SimNode {
  NodeSpec spec;
  bool exists = false;  // its pods can outlive it
  Resources used;
  std::vector<const SimPod*> pods;  // running or assumed
};

// The cluster's objects. Each change goes to the watcher as the event that the server would make of
// it.
class ApiServer {
 public:
  using Watcher = std::function<void(const Event&)>;

  ApiServer(const Time& now, Watcher watcher) : now_(now), watcher_(std::move(watcher)) {}

  // In the order that they were first heard of.
  const std::vector<SimNode>& nodes() const { return nodes_; }
  const SimNode* node(std::string_view name) const;
  const std::map<std::string, SimPod, std::less<>>& pods() const { return pods_; }
  // Those on a node that have anti-affinity.
  const std::vector<const SimPod*>& repellers() const { return repellers_; }
  SimPod* pod(std::string_view uid);

  void set_node(NodeSpec spec);
  void remove_node(const std::string& name);
  void set_group(const std::string& key, std::optional<GroupSize> size);
  void set_quota(const event::QuotaChanged& quota);
  void set_claim(const event::ClaimChanged& claim);

  SimPod& create(SimPod pod);
  // After any change to the pod's fields but those below.
  void publish(const SimPod& pod);
  // An empty name takes it back.
  void assume(SimPod& pod, const std::string& node);
  void bind(SimPod& pod, Allocation allocation, std::string group_state);
  void succeed(SimPod& pod);
  void erase(const std::string& uid);

  Event event_of(const SimPod& stored) const;
  // Everything, as for a new process.
  void list(const Watcher& to) const;

 private:
  SimNode& entry(const std::string& name);
  void occupy(const SimPod& pod, const std::string& node, int sign);

  const Time& now_;
  Watcher watcher_;
  std::vector<SimNode> nodes_;
  StringMap<std::size_t> positions_;
  std::map<std::string, SimPod, std::less<>> pods_;
  std::vector<const SimPod*> repellers_;
  std::map<std::string, GroupSize> groups_;
  std::vector<Event> facts_;  // claims and quotas
};

}  // namespace cellshare::sim
