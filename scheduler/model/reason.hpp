#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cellshare {

// Why a pod cannot go to a node.
enum class Cause : std::uint8_t {
  // Evicting pods cannot help.
  kUnknownNode,
  kNotManaged,
  kBrokenInventory,
  kOtherOwner,
  kMigUnknown,
  kNoSuchModel,
  kOnlyInstances,
  kTooFewGpus,
  // From here to kReserved, in the order that a GPU is tested for them.
  kMemoryUnknown,
  kGpuTooSmall,
  kUnhealthy,
  // The node is busy.
  kOverQuota,
  kOverLimit,
  kNoShare,
  kNoMemory,
  kForeignMemory,
  kSharingRule,
  kReserved,
  kVendorPod,
  kUnresolvedPod,
  kSharedNode,
  // Of the job, whatever the node.
  kNoPodGroup,
  kGangInTurn,
  kGangTooLarge,
  kGangSharesClaim,
  kUnknownLevel,
  kGangIncomplete,
  kGangNoRoom,
  kGangForming,
  // kube-scheduler rules these out before it calls filter.
  kNodeSelector,
  kNodeAffinity,
  kCordoned,
  kTaint,
  kCpu,
  kHostMemory,
  kPods,
  kResource,
  kNoAgent,
  kHostPort,
  kOtherFilters,  // it did, for a reason that we cannot see
  kUnverified,    // it might, and has not said
};

inline constexpr int kFilterCauses = static_cast<int>(Cause::kGangForming) + 1;
inline constexpr int kCauses = static_cast<int>(Cause::kUnverified) + 1;

inline bool is_busy(Cause cause) {
  return cause >= Cause::kOverQuota && (cause < Cause::kGangInTurn || cause > Cause::kUnknownLevel);
}

inline bool is_over_allowance(std::optional<Cause> cause) {
  return cause == Cause::kOverQuota || cause == Cause::kOverLimit;
}

// For metrics and JSON.
std::string_view cause_name(Cause cause);

// For the pod's event, where kube-scheduler counts equal texts: "2 node(s) had ...".
std::string_view cause_text(Cause cause);

// A cause with the figures that it was decided on.
struct Reason {
  static constexpr int kAllDemands = -1;

  Cause cause = Cause::kUnknownNode;
  // In thousandths, bytes, members or the resource's own unit. For a GPU, on the last one needed.
  std::int64_t asked = 0;
  std::int64_t available = 0;
  std::int64_t foreign_bytes = 0;
  std::int64_t capacity = 0;  // of a node's resource, or a quota
  int gpus = 0;               // that got past this cause
  int demand = 0;             // its number in the request
  std::string subject;        // the label, taint, resource, port, level or side of a quota
  std::vector<std::int64_t> free_on_each;  // GPU, where the demands fit only one by one
  std::vector<std::string>
      names;  // the pods in the way, the team, or the models or levels there are
};

}  // namespace cellshare
