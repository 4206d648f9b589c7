#include "scheduler/inspect/subject.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"

namespace cellshare {
namespace {

struct WorkloadKind {
  std::string_view kind;
  std::string_view short_name;
  std::string_view group;

  std::string resource() const { return lower(kind) + 's'; }
};

constexpr WorkloadKind kPodKind{"Pod", "po", ""};
constexpr std::array<WorkloadKind, 5> kWorkloadKinds{{{"Deployment", "deploy", "apps"},
                                                      {"Job", "job", "batch"},
                                                      {"StatefulSet", "sts", "apps"},
                                                      {"ReplicaSet", "rs", "apps"},
                                                      {"DaemonSet", "ds", "apps"}}};

// Such as "deploy", "Deployment" or "deployments.v1.apps".
bool is_called(const WorkloadKind& type, std::string_view typed) {
  const std::string text = lower(typed);
  const std::string stem = text.substr(0, text.find('.'));
  const std::string rest = text.substr(stem.size());
  return (stem == lower(type.kind) || stem == type.resource() || stem == type.short_name) &&
         (rest.empty() || rest == fmt::format(".{}", type.group) ||
          rest == fmt::format(".v1.{}", type.group));
}

bool belongs_to(JsonView pod, const WorkloadKind& type, std::string_view name) {
  // A Deployment's ReplicaSets are named for it and for their template.
  const bool indirect = type.kind == "Deployment";
  const std::string owner_name =
      indirect ? fmt::format("{}-{}", name, pod["metadata"]["labels"]["pod-template-hash"].text())
               : std::string(name);
  return std::ranges::any_of(pod["metadata"]["ownerReferences"].items(), [&](JsonView owner) {
    return owner["kind"].text() == (indirect ? "ReplicaSet" : type.kind) &&
           owner["name"].text() == owner_name;
  });
}

// Empty too if the user may not read it.
Document get_if_allowed(Remote& remote, const std::string& path) try {
  return remote.get(path);
} catch (const Forbidden&) {
  return {};
}

// What the controller last said when it could not create a pod. Empty if it has not.
std::string last_failure_to_create(Remote& remote, const std::string& ns, const WorkloadKind& type,
                                   std::string_view name) try {
  const bool indirect = type.kind == "Deployment";
  std::pair<std::string, std::string> last;  // its time and its message
  remote.list(
      api_path("/api/v1", ns, "events"),
      "&fieldSelector=" + http::encode(fmt::format("reason=FailedCreate,involvedObject.kind={}",
                                                   indirect ? "ReplicaSet" : type.kind)),
      [&](JsonView event) {
        const std::string_view owner = event["involvedObject"]["name"].text();
        if ((indirect ? owner.substr(0, owner.rfind('-')) : owner) == name)
          last = std::max(last, {event["lastTimestamp"].string(), event["message"].string()});
      });
  return last.second;
} catch (const Forbidden&) {
  return "";
}

std::vector<Document> pods_of_workload(Remote& remote, const std::string& ns,
                                       const WorkloadKind& type, std::string_view typed_kind,
                                       std::string_view name) {
  std::vector<Document> pods;
  // `status` prints a pod of the namespace "jobs" in this form too.
  Document namesake = get_if_allowed(remote, kube::pod_path(typed_kind, name));
  try {
    remote.list(api_path("/api/v1", ns, "pods"), "", [&](JsonView pod) {
      if (belongs_to(pod, type, name)) pods.emplace_back(pod.dump());
    });
  } catch (const Forbidden&) {
    if (!namesake) throw;
  }
  std::ranges::stable_sort(pods, {}, [](const Document& each) {
    return std::pair(is_finished(each.root()), !node_of(each.root()).empty());
  });
  if (!pods.empty()) return pods;
  if (namesake) return {std::move(namesake)};
  if (const std::string failure = last_failure_to_create(remote, ns, type, name); !failure.empty())
    reject("the {} {} has no pods; its controller last said: {}", type.kind, quote(name), failure);
  const std::string root = fmt::format("/apis/{}/v1", type.group);
  if (get_if_allowed(remote, api_path(root, ns, type.resource(), name))) {
    reject("the {} {} has no pods; `kubectl describe {} {} -n {}` says why", type.kind, quote(name),
           lower(type.kind), name, ns);
  }
  reject("no pod in the namespace {} belongs to a {} {}; check the name and -n", ns, type.kind,
         quote(name));
}

}  // namespace

std::vector<Document> find_pods(Remote& remote, const std::string& ns, const std::string& typed) {
  constexpr const char* kForms =
      "write POD, NAMESPACE/POD, deployment/NAME, job/NAME or statefulset/NAME";
  const auto parts = tokens(typed, "/");
  if (parts.empty() || parts.size() > 2) reject("{} is no pod's name; {}", quote(typed), kForms);
  const bool has_prefix = parts.size() == 2 && !is_called(kPodKind, parts[0]);
  for (const WorkloadKind& type : kWorkloadKinds) {
    if (has_prefix && is_called(type, parts[0]))
      return pods_of_workload(remote, ns, type, parts[0], parts[1]);
  }
  const std::string_view space = has_prefix ? parts[0] : ns;
  Document pod;
  try {
    pod = remote.get(kube::pod_path(space, parts.back()));
  } catch (const Forbidden& error) {
    if (!has_prefix) throw;
    reject("{}\nIf {} is no namespace, {}", error.what(), quote(space), kForms);
  }
  if (!pod) {
    reject("there is no pod {} in the namespace {}; check -n, or {}", quote(parts.back()), space,
           kForms);
  }
  return {std::move(pod)};
}

}  // namespace cellshare
