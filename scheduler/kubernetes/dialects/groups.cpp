#include "scheduler/kubernetes/dialects/groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/quantity.hpp"
#include "base/text.hpp"

namespace cellshare {
namespace {

int count_in(JsonView number, int otherwise) {
  return static_cast<int>(
      std::clamp<std::int64_t>(number.integer().value_or(otherwise), 0, 1'000'000));
}

// "1,3-5" is four.
int count_indexes(std::string_view list) {
  std::int64_t sum = 0;
  for (const std::string_view range : tokens(list, ",")) {
    const auto ends = tokens(range, "-");
    if (ends.empty()) continue;
    sum += parse_integer(ends.back()).value_or(0) - parse_integer(ends.front()).value_or(0) + 1;
  }
  return static_cast<int>(sum);
}

GroupSize of_pod_group(JsonView group) {
  return {count_in(group["spec"]["minMember"], 1)};
}

GroupSize of_job(JsonView job) {
  const int parallelism = count_in(job["spec"]["parallelism"], 1);
  // An index that has failed for good gets no new pod either.
  return {std::min(parallelism, count_in(job["spec"]["completions"], parallelism)),
          count_in(job["status"]["succeeded"], 0) +
              count_indexes(job["status"]["failedIndexes"].text())};
}

GroupSize of_stateful_set(JsonView set) {
  return {.minimum = count_in(set["spec"]["replicas"], 1),
          .in_turn = set["spec"]["podManagementPolicy"].text() != "Parallel"};
}

// With an exclusive topology, the workers are made only once the leader has a node.
GroupSize of_leader_worker_set(JsonView set) {
  return {
      .minimum = count_in(set["spec"]["leaderWorkerTemplate"]["size"], 1),
      .in_turn = set["spec"]["startupPolicy"].text() == "LeaderReady" ||
                 set["metadata"]["annotations"]["leaderworkerset.sigs.k8s.io/exclusive-topology"]};
}

constexpr std::array<GroupType, 5> kTypes{{
    {GroupKind::kPodGroup, "scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups", of_pod_group},
    {GroupKind::kVolcano, "scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups", of_pod_group},
    {GroupKind::kJob, "batch/v1", "Job", "jobs", of_job},
    {GroupKind::kStatefulSet, "apps/v1", "StatefulSet", "statefulsets", of_stateful_set},
    {GroupKind::kLeaderWorkerSet, "leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet",
     "leaderworkersets", of_leader_worker_set},
}};

}  // namespace

std::string GroupType::api_root() const {
  return fmt::format("/apis/{}", api_version);
}

GroupRef GroupType::ref(std::string_view ns, std::string_view name, std::string_view uid) const {
  GroupRef group{id, std::string(name), fmt::format("{}/{}", ns, name)};
  if (id == GroupKind::kVolcano) group.key += " (Volcano)";
  if (id == GroupKind::kLeaderWorkerSet) group.key += fmt::format(" ({})", kind);
  // The pods of a controller that is made again must not count those of the old one.
  if (id == GroupKind::kJob || id == GroupKind::kStatefulSet)
    group.key += fmt::format(" ({} {})", kind, uid.substr(0, 8));
  return group;
}

event::GroupChanged GroupType::read(JsonView object) const {
  const JsonView metadata = object["metadata"];
  GroupSize size = read_size(object);
  size.minimum = std::max(1, size.minimum);
  return {ref(metadata["namespace"].text(), metadata["name"].text(), metadata["uid"].text()).key,
          size};
}

std::span<const GroupType> group_types() {
  return kTypes;
}

const GroupType& group_type(GroupKind id) {
  return *std::ranges::find(kTypes, id, &GroupType::id);
}

const GroupType* group_type_of(JsonView typed) {
  const auto* const found = std::ranges::find_if(kTypes, [&](const GroupType& each) {
    return each.api_version == typed["apiVersion"].text() && each.kind == typed["kind"].text();
  });
  return found == kTypes.end() ? nullptr : found;
}

}  // namespace cellshare
