#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "annotations/allocation.hpp"
#include "scheduler/model/pod.hpp"

namespace cellshare {

// The writes to the cluster that the engine asks for.
namespace effect {

// Make kube-scheduler try the pod: by lifting our gate, or else by any change to it.
struct Call {
  PodRef pod;
  bool gated = false;
};

// Tell a gated pod that there is no room for it.
struct Park {
  PodRef pod;
};

// The watch should have shown it by now. Answer with an event.
struct Reread {
  PodRef pod;
};

struct Bind {
  PodRef pod;
  std::string version;    // of the pod that was placed
  Request request;        // likewise
  Allocation allocation;  // without GPUs for a pod that asks for none
  std::string cell_ids;
  std::string group_state;  // empty for a lone pod
  bool has_copied_results = false;
  bool has_reserved = false;
  std::int64_t gpu_bytes = 0;  // of its largest GPU, if the pod is to be told
};

// Record the allocation of a pod that was bound without one, unless it has one by now.
struct Adopt {
  PodRef pod;
  Allocation allocation;
};

// Mark it as a member of a gang that has started.
struct MarkStarted {
  PodRef pod;
};

// Why a running pod cannot go on.
enum class Trouble : std::uint8_t { kBrokenGang, kFailedGpu, kDriverUpgrade, kIdle };

// All of them, or none if their disruption budgets don't allow that.
struct Evict {
  std::vector<PodRef> pods;
  Trouble trouble;
};

// Tell it, as it is not evicted for now.
struct Warn {
  PodRef pod;
  Trouble trouble;
  int gpu = 0;  // the index of one that has failed
};

// Why a pod makes room for a job.
enum class Motive : std::uint8_t { kPriority, kReclaim, kMove };

// Record the reservations and evict the victims, or none if a budget protects any. Answer with
// PreemptionEnded.
struct Preempt {
  std::string job;
  std::uint64_t number = 0;
  std::vector<std::pair<PodRef, Allocation>> reservations;
  std::vector<PodRef> victims;
  std::vector<std::string>
      counted_on;  // UIDs of the victims of earlier preemptions, which may fail
  std::map<std::string, Motive> motives;  // by UID, for each victim
};

// Remove the record of a reservation that has been given up.
struct Unreserve {
  PodRef pod;
};

}  // namespace effect

using Effect = std::variant<effect::Call, effect::Park, effect::Reread, effect::Bind, effect::Adopt,
                            effect::MarkStarted, effect::Evict, effect::Warn, effect::Preempt,
                            effect::Unreserve>;
using Effects = std::vector<Effect>;

}  // namespace cellshare
