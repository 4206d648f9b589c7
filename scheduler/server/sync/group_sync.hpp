#pragma once

#include <set>
#include <string>
#include <thread>
#include <unordered_map>

#include "platform/kube/informer.hpp"
#include "scheduler/kubernetes/dialects/groups.hpp"
#include "scheduler/server/cluster.hpp"

namespace cellshare {

// Tells the engine the size that each object of one type gives, whenever that type is installed.
class GroupSync : public kube::Observer {
 public:
  // Watches on a thread of its own, until destroyed.
  GroupSync(Cluster& cluster, const GroupType& type, kube::Api& api);

  void list_begins() override;
  void list_ends(const std::stop_token& stop) override;
  void changed(JsonView group) override;
  void deleted(JsonView group) override;

 private:
  void watch(kube::Api& api, const std::stop_token& stop);
  void remove(const std::string& key);

  Cluster& cluster_;
  const GroupType& type_;
  std::unordered_map<std::string, GroupSize> known_;
  std::set<std::string> unlisted_;
  std::jthread thread_;
};

}  // namespace cellshare
