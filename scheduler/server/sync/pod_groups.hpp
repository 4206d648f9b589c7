#pragma once

#include <set>
#include <string>
#include <thread>

#include "platform/kube/informer.hpp"
#include "scheduler/server/cluster.hpp"

namespace cellshare {

// Tells the engine the size of each PodGroup, whenever that type is installed.
class PodGroupSync : public kube::Observer {
 public:
  static constexpr const char* kPath = "/apis/scheduling.x-k8s.io/v1alpha1/podgroups";

  explicit PodGroupSync(Cluster& cluster) : cluster_(cluster) {}

  // On a thread of its own, until destroyed.
  void watch(kube::Api& api);

  void list_begins() override { unlisted_ = known_; }
  void list_ends(const std::stop_token& stop) override;
  void changed(JsonView group) override;
  void deleted(JsonView group) override;

 private:
  void remove(const std::string& gang);

  Cluster& cluster_;
  std::set<std::string> known_;
  std::set<std::string> unlisted_;
  std::jthread thread_;
};

}  // namespace cellshare
