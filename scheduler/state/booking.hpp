#pragma once

#include <limits>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "scheduler/model/placement.hpp"
#include "scheduler/model/pod.hpp"
#include "scheduler/model/time.hpp"
#include "scheduler/state/phase.hpp"

namespace cellshare {

struct Job;

// A booked part of a GPU, with what the node last said of that GPU.
struct Grant : GpuGrant {
  static constexpr int kAbsent = -1;
  static constexpr ModelId kUnknownModel = std::numeric_limits<ModelId>::max();

  int position = kAbsent;
  ModelId model = kUnknownModel;
  std::int64_t gpu_bytes = 0;
  int part = kWholeGpu;  // of its card

  Booked booked() const {
    return Demand{.share = share, .memory_bytes = memory_bytes}.on(gpu_bytes);
  }
};

// What matters about a placed pod to those that come after it. Most pods have none of this.
struct Traits {
  Sharing sharing;
  std::vector<HostPort> ports;
  std::vector<PodTerm> anti_affinity;
  std::vector<ContainerGrants> containers;
  Gang gang;
  std::string controller;  // only in a gang

  bool operator==(const Traits&) const = default;
};

// Null if there are none.
std::shared_ptr<const Traits> traits_of(const Pod& pod, std::vector<ContainerGrants> containers);

// What one pod takes of one node.
struct Booking {
  NodeId node = 0;
  Phase phase = Phase::kBound;
  bool vendor_gpus = false;    // as in Request
  bool unreadable = false;     // holds GPUs, but its annotations don't say which, or how much
  bool ours = false;           // a gang's member that cellshare placed
  bool gang_starting = false;  // not yet marked as a member of a gang that has started
  bool preempted = false;      // by us or by kube-scheduler
  bool replaceable = false;    // a controller would make it again elsewhere, with no data lost
  bool deletion_seen = false;  // by the watch, which gave the deadline
  bool aside = false;          // left out of every count, during a Trial
  int priority = 0;
  Resources host;
  std::vector<Grant> gpus;
  Time placed;
  Time started;                      // when it was bound
  Time deadline = kNever;            // of its phase
  const std::string* uid = nullptr;  // set by the ledger
  Job* job = nullptr;                // null once a lone pod is bound
  std::string ns;
  std::string name;
  LabelDigest labels;
  std::shared_ptr<const Traits> shared_traits;
  std::shared_ptr<const Pod> movable;  // what its replacement would ask for, if it may be moved

  PodRef ref() const { return {*uid, ns, name}; }
  std::string full_name() const { return ns + '/' + name; }
  const Traits& traits() const;
  // It counts under a quota.
  bool has_gpus() const { return vendor_gpus || !gpus.empty(); }
  bool is_on(int position) const;
  bool meets_any(const std::set<PodTerm>& terms) const;
  // Whether its room can be counted on to come free. A pod can be stuck Terminating for ever.
  bool is_leaving(Time now) const {
    return phase == Phase::kVictim || (phase == Phase::kTerminating && now < deadline);
  }
};

using Bookings = std::vector<const Booking*>;

}  // namespace cellshare
