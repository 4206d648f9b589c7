#include "scheduler/kubernetes/dialects/gangs.hpp"

#include "annotations/keys.hpp"
#include "scheduler/kubernetes/dialects/kubeshare.hpp"

namespace cellshare {

Gang read_gang(const PodKeys& read, JsonView pod) {
  const std::string_view ns = pod["metadata"]["namespace"].text();
  Gang gang{.name = read.scoped(ns, keys::kGroup), .level = read.name(keys::kGroupLevel)};
  const std::string alias = kubeshare::read_gang_name(read, ns);
  if (!gang.name.empty() && !alias.empty() && alias != gang.name)
    reject("{} and {} differ; remove one", keys::kGroup, keys::kGroupAlias);
  const std::string pod_group = read.scoped(ns, keys::kPodGroupLabel);
  if (gang.name.empty()) gang.name = alias.empty() ? pod_group : alias;

  auto minimum = read(keys::kMinAvailable, parse_members);
  if (const auto product = kubeshare::read_minimum(read); !minimum) minimum = product;
  if (gang.name.empty() && (minimum || kubeshare::describes_gang(read) || !gang.level.empty()))
    reject("the pod describes a gang but names none; add {}", keys::kGroup);
  if (!minimum && gang.name != pod_group) {
    reject("the pod names a gang but not its size; add {} or {}", keys::kMinAvailable,
           keys::kHeadcount);
  }
  gang.minimum = minimum.value_or(Gang::kFromGroup);
  return gang;
}

}  // namespace cellshare
