#pragma once

#include <array>
#include <compare>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "scheduler/model/reason.hpp"
#include "scheduler/state/ledger.hpp"

namespace cellshare {

// A place in a team's queue; lower goes first. policy/order.cpp fills it in.
struct Turn {
  std::array<std::int64_t, 3> ranks{};
  std::string created;
  std::uint64_t heard = 0;  // creation times are in whole seconds

  // By its priority alone.
  bool outranks(const Turn& other) const { return ranks[0] < other.ranks[0]; }
  // Then the teams decide, if they are of two.
  bool is_level_with(const Turn& other) const {
    return ranks[0] == other.ranks[0] && ranks[1] == other.ranks[1];
  }
  auto operator<=>(const Turn&) const = default;
};

// What kube-scheduler's own filters last said of one pod.
struct Verdict {
  Time given;
  std::uint64_t revision = 0;  // the ledger's; it says nothing of nodes that have changed since
  std::vector<bool> passed;    // by NodeId
  std::vector<bool> rejected;  // although we saw nothing against it
  std::map<NodeId, std::vector<std::string>> unless_gone;  // passed only without these pods

  bool passes(NodeId id, const Node& node) const {
    return id < passed.size() && passed[id] && node.revision() <= revision;
  }
  bool rejects(NodeId id, const Node& node) const {
    return id < rejected.size() && rejected[id] && node.revision() <= revision;
  }
};

// A pod that is not yet known to be bound.
struct PendingPod {
  // Prompting kube-scheduler to try it, by a write to the pod.
  enum class Call : std::uint8_t { kNone, kWanted, kSent };

  Pod pod;
  Job* job = nullptr;  // null if its request is invalid
  Turn turn;
  std::size_t shape = 0;  // pods that are equal in this fit the same places, verdicts aside
  Time since;
  bool queued = false;  // it has had to wait, or is in a gang
  // A pod that only kube-scheduler has shown us may have been deleted by then.
  Time reread_at = kNever;

  std::optional<Verdict> verdict;
  bool has_rejections = false;
  int misses = 0;  // times in a row that it didn't come when called
  Call call = Call::kNone;
  Time next_call;  // after a miss; zero once it has passed
  Time call_deadline;
  Time next_write;
  bool told_why = false;
  std::string moved_from;  // as in Allocation

  // Of its booking, if it has one.
  Placement placement;
  std::shared_ptr<const NodeSpec> placed_on;
  std::size_t seat = 0;  // its place in the order of the plan
};

// Spaces out the searches for room that come to nothing.
struct Backoff {
  Time until;
  int failures = 0;
  std::uint64_t epoch = 0;  // no search is repeated on an unchanged cluster
  Time ripe = kNever;       // but for this: a pod has then run for long enough to go
};

// Pods that start together. A lone pod is a job of one, which ends here when it is bound.
struct Job {
  struct Controlled {
    int live = 0;
    int succeeded = 0;
    int collected = 0;  // of those, the ones that have been deleted
  };

  std::string id;  // the gang's name, or the pod's UID
  std::string ns;
  bool is_gang = false;
  Turn turn;
  int minimum = 1;                        // 0 while it has none that can be met
  Cause no_minimum = Cause::kNoPodGroup;  // why
  std::string level;
  bool started = false;  // it has had its minimum, and still has a member bound

  std::map<Turn, PendingPod*> waiting;  // not yet committed
  std::int64_t waiting_share = 0;       // what those ask for
  std::map<std::string_view, const Booking*> bookings;
  std::array<int, kPhases> phases{};  // of those bookings
  int marked_started = 0;             // bound members, by their annotation
  int marked_starting = 0;
  int without_verdict = 0;                        // waiting members that can't do without one
  std::map<std::string, Controlled> controllers;  // by UID
  int succeeded = 0;
  int finished = 0;  // by its Job's own count, which outlasts the pods

  bool dirty = true;  // must be tried on all nodes, not only on those that were freed
  Time rest_until;
  Time replan_at;
  Time call_after;
  std::optional<Reason> obstacle;  // to seating it, at the last try

  bool seated = false;             // until its Bindings are sent, or it gives up
  NodeSet domain;                  // of its seats or reservations
  bool launching = false;          // its members are bound as they come
  bool spreads = false;            // so the order in which its members come matters
  std::set<std::string> deferred;  // UIDs; called again when another member has come
  Time seated_at;
  Time seats_end;
  int timeouts = 0;
  std::optional<Time> partial_since;
  Time next_write;

  Backoff preempting;
  Backoff reserving;
  std::uint64_t preemption = 0;      // the number of the one that is being carried out
  Time evict_after;                  // kube-scheduler is preempting for it until then
  std::set<std::string> spared;      // pods that could not be evicted for it
  std::set<std::string> outlasting;  // pods that it has waited for before
  int reservations_made = 0;
  bool feasible = false;    // it could run, once other pods have ended
  std::string lacks_quota;  // the holder of the allowance, if only that keeps it waiting

  std::uint64_t reviewed = 0;  // the epoch
  Time review_after;
  Time review_by = kNever;

  // `group` is null if the gang names none, or it is missing.
  void take_size(const Gang& gang, const GroupSize* group);

  int count(Phase phase) const { return phases[static_cast<int>(phase)]; }
  // From one phase to another, both included.
  int count(Phase first, Phase last) const;
  int running() const { return count(Phase::kBound, Phase::kVictim); }
  // Members that count toward the minimum: bound, being bound, or succeeded.
  int present() const;
  // How many members must be placed at once.
  int needed() const { return std::max(1, minimum - present()); }
  bool starts_together() const { return needed() > 1; }
  // About what those members ask for.
  std::int64_t needed_share() const {
    return waiting_share * needed() / std::max<std::int64_t>(needed(), std::ssize(waiting));
  }
  // It has started, and has lost members that have yet to be replaced.
  bool is_short() const {
    return started && present() < minimum && (succeeded + finished == 0 || !waiting.empty());
  }
  // It has room that pods were evicted from, or are being.
  bool has_evicted() const {
    return count(Phase::kNominated, Phase::kReady) > 0 &&
           (preemption != 0 || evict_after != Time{});
  }
  // The terms of its waiting members' required pod affinity, each once.
  std::set<PodTerm> affinities() const;
  // Its bookings in these phases. A copy, so that they can be changed.
  Bookings in(Phase first, Phase last) const;
};

}  // namespace cellshare
