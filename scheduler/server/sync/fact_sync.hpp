#pragma once

#include <functional>
#include <set>
#include <string>
#include <thread>
#include <unordered_map>

#include "platform/kube/informer.hpp"
#include "scheduler/server/cluster.hpp"

namespace cellshare {

// Tells the engine one fact about each object of a type, whenever that type is installed. A
// `Change` with only its key says that there is no such fact.
template <typename Change>
class FactSync : public kube::Observer {
 public:
  // Watches on a thread of its own, until destroyed. `if_forbidden` is what then goes wrong.
  FactSync(Cluster& cluster, kube::Api& api, std::string path, std::string if_forbidden,
           std::function<Change(JsonView)> read);

  void list_begins() override;
  void list_ends(const std::stop_token& stop) override;
  void changed(JsonView object) override;
  void deleted(JsonView object) override;

 private:
  void watch(kube::Api& api, const std::stop_token& stop);
  void remove(const std::string& key);

  Cluster& cluster_;
  const std::string path_;
  const std::string if_forbidden_;
  const std::function<Change(JsonView)> read_;
  std::unordered_map<std::string, Change> known_;
  std::set<std::string> unlisted_;
  std::jthread thread_;
};

}  // namespace cellshare
