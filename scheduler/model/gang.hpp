#pragma once

#include <cstdint>
#include <string>

namespace cellshare {

enum class GroupKind : std::uint8_t {
  kNone,
  kPodGroup,
  kVolcano,
  kJob,
  kStatefulSet,
  kLeaderWorkerSet,
};

// The object, in the pod's namespace, that gives a gang its size.
struct GroupRef {
  GroupKind kind = GroupKind::kNone;
  std::string name;
  std::string key;  // begins the names of its gangs

  bool operator==(const GroupRef&) const = default;
};

// What that object says.
struct GroupSize {
  int minimum = 1;
  int finished = 0;      // members that need no pod any more
  bool in_turn = false;  // the other pods are made only once the first is placed

  bool operator==(const GroupSize&) const = default;
};

// The gang that a pod says it is in.
struct Gang {
  static constexpr int kFromGroup = 0;
  static constexpr int kLargest = 4096;  // as many as have been seen to start

  std::string name;  // begins with "NAMESPACE/"; empty for a lone pod
  int minimum = kFromGroup;
  std::string level;  // the cell type or node label that must hold the whole gang
  GroupRef group;
  bool required = false;  // asked for by our own key, and so never given up in silence

  bool operator==(const Gang&) const = default;
};

}  // namespace cellshare
