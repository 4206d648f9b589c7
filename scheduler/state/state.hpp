#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/state/dra_owners.hpp"
#include "scheduler/state/job.hpp"
#include "scheduler/state/trial.hpp"

namespace cellshare {

// The ledger, the pods that wait, and their jobs. Every change to a pod goes through here, which
// keeps them in step.
class State {
 public:
  struct Order {
    Turn (*of_pod)(const Pod& pod, std::uint64_t heard);
    Turn (*of_job)(const Job& job);
  };

  explicit State(Order order) : order_(order) {}

  const Ledger& ledger() const { return ledger_; }
  Trial trial() { return Trial(ledger_); }
  // Counts the changes.
  std::uint64_t epoch() const { return epoch_; }
  void note_change() { ++epoch_; }

  void set_node(NodeSpec spec);
  void remove_node(std::string_view name);
  // As in DraOwners.
  void set_slice(const std::string& name, const std::string& node, const std::string& driver);
  void set_time(Time now) { ledger_.set_time(now); }
  // A namespace gets the least of what these two give it.
  void configure(const Quotas& quotas, const Teams& teams);
  void set_resource_quota(const std::string& key, std::optional<std::int64_t> share);
  void measure(NodeId id, std::span<const GpuSample> samples, Time now,
               const UsageSettings& settings);
  NodeId node_named(std::string_view name) { return ledger_.find_or_add(name); }
  Ledger::Freed take_freed() { return ledger_.take_freed(); }

  Phase phase(std::string_view uid) const;
  PendingPod* pending(std::string_view uid);
  const PendingPod* pending(std::string_view uid) const;
  const StringMap<PendingPod>& pending_pods() const { return pending_; }
  StringMap<PendingPod>& pending_pods() { return pending_; }
  // Those that have had to wait, and are not yet being bound.
  std::size_t queue_length() const { return queue_length_; }

  // Adds a pod that is not committed, or updates it. Its gang must be as it was.
  PendingPod& put(Pod pod, Time now);
  void set_queued(PendingPod& pod);
  void set_verdict(PendingPod& pod, std::optional<Verdict> verdict);
  // Leaves any booking.
  void remove_pending(std::string_view uid);

  // Replaces the pod's earlier booking. A gang's member joins its job by its traits.
  const Booking& book(std::string_view uid, Booking booking);
  void set_phase(const Booking& booking, Phase phase, Time deadline = kNever);
  // Safe to repeat. A pod that never had to wait is forgotten. `ended` as in Node::remove.
  void release(std::string_view uid, std::optional<Time> ended = std::nullopt);
  // The bookings whose phase can time out or be taken back.
  const std::map<std::string_view, const Booking*>& unsettled() const { return unsettled_; }

  void add_succeeded(const std::string& uid, const Gang& gang, const std::string& controller);
  void remove_succeeded(std::string_view uid);
  // Those of which a new list of the cluster's pods must have any that still exist.
  std::vector<std::string> listed_uids() const;

  // Nothing once the object that gives it is deleted.
  void set_group(const std::string& key, std::optional<GroupSize> size);
  void set_claim(const std::string& key, std::optional<ClaimAccess> access);

  Job* job(std::string_view id);
  const Job* job(std::string_view id) const;
  // The jobs with waiting pods, by their turns alone. A copy, since actions change it.
  std::vector<Job*> queue() const;
  const std::map<std::string_view, Job*>& gangs() const { return gangs_; }
  // The jobs that room is kept for.
  const std::map<std::string_view, Job*>& keeping() const { return keeping_; }
  void mark_dirty(Job& job) { job.dirty = any_dirty_ = true; }
  bool take_dirty() { return std::exchange(any_dirty_, false); }
  // Jobs outlive their last pod until this is called, so that an action's pointers stay good.
  void drop_empty_jobs();

  // By an allowance's holder: the id of the job that it is being kept for.
  std::map<std::string, std::string, std::less<>> quota_turns;

  // By the UID of a pod that is being moved: where room is kept for its replacement.
  struct Move {
    std::shared_ptr<const Pod> pod;
    std::string from;
    Placement placement;
    std::shared_ptr<const NodeSpec> placed_on;
  };
  std::map<std::string, Move> moves;

  // The nodes with a failed GPU or a driver upgrade, and by UID each pod there that this bears on.
  struct Affected {
    Time since;
    Time next_write;
  };
  std::map<std::string, std::map<std::string, Affected>, std::less<>> troubled_nodes;
  // The nodes whose agents list unbooked pods, and by UID when each is next written to.
  std::map<std::string, std::map<std::string, Time>, std::less<>> adopting_nodes;

  // By UID, until the next tick.
  std::set<std::string> idle_pods;

  // Whether nothing is left of any pod or node.
  bool empty() const;

 private:
  friend class Statement;

  struct Succeeded {
    Job* job;
    std::string controller;
  };

  Job& job_for(const std::string& uid, const Gang& gang);
  void set_waiting(PendingPod& pod, bool waiting);
  void index(const Booking& booking, int sign);
  static void count_controlled(Job& job, const std::string& controller, int live, int succeeded);
  void refresh(Job& job);
  void merge_quotas();

  Order order_;
  Ledger ledger_;
  DraOwners dra_owners_;
  Quotas configured_quotas_;
  std::map<std::string, std::int64_t> resource_quotas_;  // by "NAMESPACE/NAME"
  StringMap<PendingPod> pending_;
  StringMap<Job> jobs_;
  StringMap<Succeeded> succeeded_;
  StringMap<GroupSize> groups_;
  std::map<Turn, Job*> queue_;
  std::map<std::string_view, Job*> gangs_;
  std::map<std::string_view, Job*> keeping_;
  std::map<std::string_view, const Booking*> unsettled_;
  std::vector<std::string> emptied_;
  std::size_t queue_length_ = 0;
  std::uint64_t heard_ = 0;
  std::uint64_t epoch_ = 1;
  bool any_dirty_ = false;
};

}  // namespace cellshare
