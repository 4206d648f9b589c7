#pragma once

#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "platform/kube/informer.hpp"
#include "scheduler/server/cluster.hpp"

// Keeps the ledger in step with the API server.
namespace cellshare {

class NodeSync : public kube::Observer {
 public:
  static constexpr const char* kPath = "/api/v1/nodes";

  explicit NodeSync(Cluster& cluster) : cluster_(cluster) {}

  void list_begins() override;
  void list_ends(const std::stop_token& stop) override;
  void changed(JsonView node) override;
  void deleted(JsonView node) override;

 private:
  Cluster& cluster_;
  std::unordered_set<std::string> unlisted_;
};

// Whether a pod without a node is one to list, whoever is to place it.
bool concerns_us(JsonView object, const Pod& pod, std::string_view our_scheduler);
Diversion read_diversion(JsonView object, const Pod& pod, const std::string& our_scheduler);

class PodSync : public kube::Observer {
 public:
  static constexpr const char* kPath = "/api/v1/pods";
  // A member that has succeeded counts toward its gang's minimum.
  static constexpr const char* kSelector = "status.phase!=Failed";

  // At the start of a term, gets the pods that an earlier leader may have been binding.
  using Fence = std::function<void(const std::vector<PodRef>&, const std::stop_token&)>;

  PodSync(Cluster& cluster, std::string scheduler_name, Fence fence)
      : cluster_(cluster), scheduler_name_(std::move(scheduler_name)), fence_(std::move(fence)) {}

  void list_begins() override;
  void list_ends(const std::stop_token& stop) override;
  void changed(JsonView pod) override;
  void deleted(JsonView pod) override;

  // The GPU pods that name our scheduler and have no node, whether or not it has tried them.
  std::size_t unplaced() const { return unplaced_count_; }

 private:
  void count_unplaced(const std::string& uid, bool unplaced);
  void note_unbound(JsonView object);
  void note_diversion(JsonView object, const Pod& pod);
  void forget_diversion(const std::string& uid);

  Cluster& cluster_;
  std::string scheduler_name_;
  Fence fence_;
  std::uint64_t term_to_fence_ = 0;  // while a list that begins a term is being read
  std::unordered_set<std::string> unlisted_;
  std::vector<PodRef> unbound_;
  std::unordered_set<std::string> diverted_;  // as in Sidelines, to be read without the engine
  std::unordered_set<std::string> unplaced_;
  std::atomic<std::size_t> unplaced_count_ = 0;
};

}  // namespace cellshare
