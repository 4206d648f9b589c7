#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "scheduler/engine/engine.hpp"
#include "scheduler/sim/kube_filters.hpp"

namespace cellshare::sim {

// kube-scheduler's queue, and its side of the extender's verbs up to bind.
class KubeScheduler {
 public:
  struct Hooks {
    std::function<void(SimPod& pod)> bind;  // on the node where it is assumed
    std::function<void(SimPod& victim, const SimPod& preemptor)> preempt;
  };

  KubeScheduler(ApiServer& api, Hooks hooks) : api_(api), hooks_(std::move(hooks)) {}

  void activate(const SimPod& pod);
  // Retries the pods that its own filters may have kept off this node; off any, for null. It learns
  // nothing of the room that the engine frees.
  void retry_for(const SimNode* node);
  bool has_unsure_pods() const { return !watchful_.empty(); }
  void forget(const std::string& uid);

  // Tries the next pod. False if there is none.
  bool schedule_one(Engine& engine, Time now);

 private:
  void refuse(SimPod& pod, bool by_filters);
  std::vector<Proposal> propose(const SimPod& pod) const;
  void preempt_for(Engine& engine, const SimPod& pod, Time now);

  ApiServer& api_;
  Hooks hooks_;
  std::map<std::pair<std::int64_t, std::uint64_t>, std::string>
      active_;  // by priority, then in turn
  std::set<std::string> is_active_;
  std::uint64_t activations_ = 0;
  std::set<std::string> watchful_;
  std::map<std::string, std::vector<std::string>> awaited_;  // a preemptor's victims
};

}  // namespace cellshare::sim
