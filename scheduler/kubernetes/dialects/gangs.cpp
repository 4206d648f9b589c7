#include "scheduler/kubernetes/dialects/gangs.hpp"

#include "annotations/keys.hpp"
#include "scheduler/kubernetes/dialects/groups.hpp"
#include "scheduler/kubernetes/dialects/kubeshare.hpp"

namespace cellshare {
namespace {

constexpr std::string_view kVolcanoGroup = "scheduling.k8s.io/group-name";
constexpr std::string_view kKueueGroup = "kueue.x-k8s.io/pod-group-name";
constexpr std::string_view kKueueCount = "kueue.x-k8s.io/pod-group-total-count";
constexpr std::string_view kKueueFastAdmission = "kueue.x-k8s.io/pod-group-fast-admission";

JsonView owner_of(JsonView pod) {
  for (const JsonView owner : pod["metadata"]["ownerReferences"].items()) {
    if (owner["controller"].boolean() == true) return owner;
  }
  return {};
}

Gang sized_by(const GroupRef& group) {
  return {.name = group.key, .group = group};
}

Gang of_leader_worker_set(const PodKeys& read, std::string_view ns, int size) {
  GroupRef set = group_type(GroupKind::kLeaderWorkerSet).ref(ns, read.name(lws::kName));
  Gang gang{fmt::format("{} group {}", set.key, read.name(lws::kGroupIndex)), size};
  // Only the set says whether the workers are made before the leader runs.
  if (read.name(lws::kWorkerIndex) == "0") gang.group = std::move(set);
  return gang;
}

// With no name if the pod has none of their forms.
Gang of_other_systems(const PodKeys& read, std::string_view ns) {
  for (const auto& [key, kind] : {std::pair(keys::kPodGroupLabel, GroupKind::kPodGroup),
                                  std::pair(kVolcanoGroup, GroupKind::kVolcano)}) {
    if (const std::string name = read.name(key); !name.empty())
      return sized_by(group_type(kind).ref(ns, name));
  }
  if (const auto size = read(lws::kSize, parse_members); size && !read.name(lws::kName).empty())
    return of_leader_worker_set(read, ns, *size);
  // Fast admission is for groups whose pods may be made one after another.
  const auto count = read(kKueueCount, parse_members);
  if (count && !read.name(kKueueGroup).empty() && read.name(kKueueFastAdmission) != "true")
    return {read.scoped(ns, kKueueGroup) + " (Kueue)", *count};
  return {};
}

Gang of_controller(JsonView pod, std::string_view ns) {
  const JsonView owner = owner_of(pod);
  const GroupType* type = group_type_of(owner);
  if (type == nullptr || (type->id != GroupKind::kJob && type->id != GroupKind::kStatefulSet)) {
    reject(
        "{} takes the gang from a Job, StatefulSet or LeaderWorkerSet, but the pod {}; write {} "
        "and {} instead",
        keys::kGang, owner ? "belongs to a " + owner["kind"].string() : "has no controller",
        keys::kGroup, keys::kMinAvailable);
  }
  return sized_by(type->ref(ns, owner["name"].text(), owner["uid"].text()));
}

std::string own_name(const PodKeys& read, std::string_view ns) {
  const std::string name = read.scoped(ns, keys::kGroup);
  const std::string alias = kubeshare::read_gang_name(read, ns);
  if (!name.empty() && !alias.empty() && alias != name)
    reject("{} and {} differ; remove one", keys::kGroup, keys::kGroupAlias);
  return name.empty() ? alias : name;
}

}  // namespace

Gang read_gang(const PodKeys& read, JsonView pod) {
  const std::string_view ns = pod["metadata"]["namespace"].text();
  const auto wanted = read(keys::kGang, parse_switch);
  auto minimum = read(keys::kMinAvailable, parse_members);
  if (const auto product = kubeshare::read_minimum(read); !minimum) minimum = product;

  const std::string name = own_name(read, ns);
  if (wanted == false && !name.empty())
    reject(R"(the pod names a gang, but {} is "false"; remove one)", keys::kGang);
  const bool named = !name.empty() && name != read.scoped(ns, keys::kPodGroupLabel);
  Gang gang = named || wanted == false ? Gang{name} : of_other_systems(read, ns);
  if (gang.name.empty() && wanted == true) gang = of_controller(pod, ns);
  gang.level = read.name(keys::kGroupLevel);
  gang.required = wanted == true;

  if (gang.name.empty() && (minimum || kubeshare::describes_gang(read) || !gang.level.empty()))
    reject("the pod describes a gang but names none; add {}", keys::kGroup);
  if (named && !minimum) {
    reject("the pod names a gang but not its size; add {} or {}", keys::kMinAvailable,
           keys::kHeadcount);
  }
  if (!minimum) return gang;
  gang.minimum = *minimum;
  // A PodGroup has nothing else to say, and need not exist.
  if (gang.group.kind <= GroupKind::kVolcano) gang.group = {};
  return gang;
}

std::string controller_of(JsonView pod) {
  const JsonView owner = owner_of(pod);
  return (owner ? owner["uid"] : pod["metadata"]["labels"][kKueueGroup]).string();
}

}  // namespace cellshare
