#pragma once

#include <map>
#include <set>
#include <string>
#include <thread>

#include "platform/kube/api.hpp"
#include "scheduler/kubernetes/placeholder_pod.hpp"
#include "scheduler/server/cluster.hpp"

namespace cellshare {

struct AutoscalingOptions {
  std::string ns;     // of the placeholders; empty for none
  std::string owner;  // "NAME/UID" of our own pod
  std::string resource{kNvidiaGpu};
};

// Keeps one unschedulable pod for each piece of room that waiting jobs lack, on a thread of its
// own, so that an autoscaler adds nodes. Our filter refuses them everywhere, so none ever runs.
class Placeholders {
 public:
  Placeholders(kube::Api& api, Cluster& cluster, AutoscalingOptions options,
               std::string scheduler_name);

 private:
  using Pods = std::map<std::string, std::string>;  // as JSON, by name

  void run(const std::stop_token& stop);
  void refresh(const std::stop_token& stop);
  std::set<std::string> present_nodes(const Ledger& ledger, const Shortage& shortage);
  void label_agents(const std::set<std::string>& nodes, const std::stop_token& stop);
  void keep_only(Pods wanted, const std::stop_token& stop);
  void write(http::Call call, const std::stop_token& stop);

  kube::Api& api_;
  Cluster& cluster_;
  const AutoscalingOptions options_;
  const std::string scheduler_name_;
  const std::string path_;
  std::optional<std::set<std::string>> nodes_before_;  // as the shortage began
  std::uint64_t epoch_ = 0;
  std::optional<Pods> kept_;
  std::set<std::string> labelled_;
  bool for_karpenter_ = false;
  Time next_check_;
  std::jthread thread_;
};

}  // namespace cellshare
