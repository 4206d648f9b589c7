#pragma once

#include <optional>

#include "scheduler/engine/shared_engine.hpp"
#include "scheduler/report/explanation.hpp"

namespace cellshare {

// Who may read the remedies.
enum class Audience : std::uint8_t { kCluster, kNamespace };

// Finds why a pod with a valid request waits. It must end before the engine is used again.
class Diagnoser {
 public:
  Diagnoser(const SharedEngine::Lock& engine, const Pod& pod, Time now, Audience audience);

  const Inquiry& inquiry() const { return inquiry_; }
  const std::vector<Explanation::Miss>& misses() const { return misses_; }  // the nearest first
  // The nodes where the pod by itself could go.
  const NodeSet& roomy() const { return roomy_; }

  Diagnosis diagnose();
  // Where it would go now, once it is diagnosed.
  const std::optional<Placement>& placement() const { return placement_; }

 private:
  const Ledger& ledger() const { return inquiry_.ledger(); }
  const std::string& name_of(NodeId id) const { return ledger().node(id).spec()->name; }
  void list_misses();
  bool needs_others() const;  // it starts only with more members of its gang
  std::string name_pods(std::vector<std::string> pods) const;
  std::vector<std::string> remedies();
  std::vector<std::string> wait_of_gang();
  Diagnosis of_nearest_miss();
  Diagnosis of_gang_without_room(const Reason& obstacle);
  Diagnosis of_free_room() const;
  std::optional<Diagnosis> of_budget() const;
  std::optional<Diagnosis> of_other_member();

  const SharedEngine::Lock& engine_;
  const Pod& pod_;
  Time now_;
  Audience audience_;
  const PendingPod* waiting_;
  Phase phase_;
  Inquiry inquiry_;
  std::vector<Explanation::Miss> misses_;
  NodeSet allowed_;  // by the pod's own constraints
  NodeSet roomy_;
  std::optional<Placement> placement_;
};

// For a pod that free room is kept for.
Diagnosis diagnose_called(const std::string& node);

// What the server said of the pod, if that is to be believed over what was seen. Null otherwise.
const Diagnosis* better_told(const Sidelines& sidelines, const std::string& uid,
                             const Diagnosis& seen);

}  // namespace cellshare
