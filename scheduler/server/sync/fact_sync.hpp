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
  struct Source {
    std::vector<std::string> paths;  // of the collection; the first that exists is watched
    std::string if_forbidden;        // what then goes wrong
    std::function<Change(JsonView)> read;
    std::atomic<bool>* listed = nullptr;  // set once all are known, or cannot be
  };

  // Watches on a thread of its own, until destroyed.
  FactSync(Cluster& cluster, kube::Api& api, Source source);

  void list_begins() override;
  void list_ends(const std::stop_token& stop) override;
  void changed(JsonView object) override;
  void deleted(JsonView object) override;

 private:
  void watch(kube::Api& api, const std::stop_token& stop);
  void note_listed() const;
  void remove(const std::string& key);

  Cluster& cluster_;
  const Source source_;
  std::unordered_map<std::string, Change> known_;
  std::set<std::string> unlisted_;
  std::jthread thread_;
};

}  // namespace cellshare
