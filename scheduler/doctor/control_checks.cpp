#include <fmt/format.h>

#include <array>
#include <thread>

#include "base/json_writer.hpp"
#include "base/timestamp.hpp"
#include "platform/http/certificate.hpp"
#include "scheduler/doctor/checks.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"
#include "scheduler/report/wording.hpp"

namespace cellshare::checks {
namespace {

constexpr const char* kRestore =
    "restore what the chart made with `helm upgrade --reuse-values`; Helm 4 needs "
    "--force-conflicts";

// kubelet's reasons for a container that waits for its image.
constexpr std::array<std::string_view, 5> kImageTroubles{"ErrImagePull", "ImagePullBackOff",
                                                         "ErrImageNeverPull", "InvalidImageName",
                                                         "ImageInspectError"};

// As `kubectl auth can-i` writes them, but with the subresource last.
struct Need {
  std::string verbs;
  std::string resource;  // NAME[.GROUP][/SUBRESOURCE]
  std::string ns;
  std::string name;
};

std::vector<std::string> denied(Remote& remote, const std::string& ns, JsonView pod_spec,
                                const std::vector<Need>& needs) {
  const std::string account =
      pod_spec["serviceAccountName"] ? pod_spec["serviceAccountName"].string() : "default";
  std::vector<std::string> missing;
  for (const Need& need : needs) {
    const auto path = tokens(need.resource, "/");
    const std::size_t dot = std::min(path[0].find('.'), path[0].size());
    for (const auto verb : tokens(need.verbs)) {
      const OrderedJson spec{
          {"user", fmt::format("system:serviceaccount:{}:{}", ns, account)},
          {"groups",
           {"system:serviceaccounts", "system:serviceaccounts:" + ns, "system:authenticated"}},
          {"resourceAttributes",
           {{"verb", verb},
            {"resource", path[0].substr(0, dot)},
            {"group", path[0].substr(std::min(dot + 1, path[0].size()))},
            {"subresource", path.size() > 1 ? path[1] : ""},
            {"namespace", need.ns},
            {"name", need.name}}}};
      const Document review = remote.post("/apis/authorization.k8s.io/v1/subjectaccessreviews",
                                          dump_json({{"apiVersion", "authorization.k8s.io/v1"},
                                                     {"kind", "SubjectAccessReview"},
                                                     {"spec", spec}}));
      if (review["status"]["allowed"].boolean() != true)
        missing.push_back(fmt::format("{} may not {} {}", account, verb, need.resource));
    }
  }
  return missing;
}

std::pair<std::string, std::string> lease_of(const Snapshot& snapshot) {
  const std::string flag = snapshot.installation ? snapshot.installation->flag("--lease") : "";
  const auto parts = tokens(flag, "/");
  if (parts.size() == 2) return {std::string(parts[0]), std::string(parts[1])};
  return {"kube-system", std::string(keys::kSchedulerName)};
}

std::string read_log_of(const Snapshot& snapshot, const char* container) {
  const auto& chart = snapshot.installation;
  if (!chart) return fmt::format("start {}, or read its log", container);
  return fmt::format(
      "read `kubectl -n {0} logs deploy/{1} -c {2}`, and `kubectl -n {0} describe deploy/{1}`",
      chart->ns(), chart->name(), container);
}

// "v1.34.3-gke.1" gives 34.
std::optional<std::int64_t> minor_version(std::string_view version) {
  const auto parts = tokens(version, ".");
  return parts.size() > 1 ? parse_integer(parts[1]) : std::nullopt;
}

// The clocks may differ, so a Lease that looks old is watched for a renewal.
bool is_renewed(Remote& remote, const std::string& path, const Document& lease) {
  const auto renewed = parse_timestamp(lease["spec"]["renewTime"].text());
  const std::chrono::seconds duration(lease["spec"]["leaseDurationSeconds"].integer().value_or(0));
  if (renewed && std::chrono::abs(std::chrono::system_clock::now() - *renewed) < duration)
    return true;
  std::this_thread::sleep_for(std::chrono::seconds(3));
  return remote.get(path)["spec"]["renewTime"].text() != lease["spec"]["renewTime"].text();
}

bool lacks_runtime_class(Snapshot& snapshot) {
  const std::string name =
      snapshot.installation ? snapshot.installation->flag("--runtime-class") : "";
  try {
    return !name.empty() &&
           !snapshot.remote.get(api_path("/apis/node.k8s.io/v1", "", "runtimeclasses", name));
  } catch (const Forbidden&) {
    return false;  // the refusal itself is still shown
  }
}

enum class WebhookFault { kNone, kUnreachable, kUntrusted };

// The API server reports every failed call of any webhook as an InternalError. Only its message
// says which webhook and why, and nobody else can make the call from where the API server is.
WebhookFault webhook_fault_in(std::string_view message) {
  if (message.find(R"(calling webhook "gpu-pods.cellshare)") == std::string_view::npos)
    return WebhookFault::kNone;
  return message.find("x509") == std::string_view::npos ? WebhookFault::kUnreachable
                                                        : WebhookFault::kUntrusted;
}

}  // namespace

Verdicts permissions(Snapshot& snapshot) {
  const auto& chart = snapshot.installation;
  if (!chart) return {without_chart(snapshot)};
  const auto [ns, lease] = lease_of(snapshot);
  auto missing = denied(snapshot.remote, chart->ns(), chart->pod_spec(),
                        {{"list watch", "nodes"},
                         {"get list watch patch", "pods"},
                         {"create", "pods/binding"},
                         {"create", "pods/eviction"},
                         {"patch", "pods/status"},
                         {"create", "events"},
                         {"list", "poddisruptionbudgets.policy"},
                         {"list watch", "podgroups.scheduling.x-k8s.io"},
                         {"list watch", "podgroups.scheduling.volcano.sh"},
                         {"list watch", "leaderworkersets.leaderworkerset.x-k8s.io"},
                         {"list watch", "jobs.batch"},
                         {"list watch", "statefulsets.apps"},
                         {"create", "allocations.sharedgpu"},
                         {"list watch", "resourceslices.resource.k8s.io"},
                         {"list watch", "resourcequotas"},
                         {"list watch", "persistentvolumes"},
                         {"list watch", "persistentvolumeclaims"},
                         {"list watch", "storageclasses.storage.k8s.io"},
                         {"list watch", "namespaces"},
                         {"get list watch update", "leases.coordination.k8s.io", ns, lease}});
  for (const Document& agents :
       chart->parts(snapshot.remote, "/apis/apps/v1", "daemonsets", "agent")) {
    for (std::string& each :
         denied(snapshot.remote, chart->ns(), agents["spec"]["template"]["spec"],
                {{"list watch patch", "nodes"},
                 {"get list watch", "pods"},
                 {"list", "daemonsets.apps"},
                 {"create", "events"}})) {
      missing.push_back(std::move(each));
    }
  }
  if (missing.empty()) return {ok("the service accounts may do what they need to")};
  return {failed(name_some(missing), kRestore)};
}

Verdicts scheduler(Snapshot& snapshot) {
  const auto [ns, name] = lease_of(snapshot);
  const std::string path = api_path("/apis/coordination.k8s.io/v1", ns, "leases", name);
  const Document lease = snapshot.remote.get(path);
  const std::string_view holder = lease["spec"]["holderIdentity"].text();
  Verdicts found;
  if (holder.empty() || !is_renewed(snapshot.remote, path, lease)) {
    found.push_back(failed(fmt::format("no kube-scheduler is renewing the Lease {}/{}", ns, name),
                           read_log_of(snapshot, "kube-scheduler")));
  } else {
    found.push_back(
        ok(fmt::format("kube-scheduler leads on {}", holder.substr(0, holder.find('_')))));
  }
  if (!snapshot.installation) return found;
  const std::string_view image = snapshot.installation->container("kube-scheduler")["image"].text();
  const auto ours = minor_version(image.substr(image.rfind(':') + 1));
  const Document version = snapshot.remote.get("/version");
  const auto cluster = minor_version(version["gitVersion"].text());
  if (ours && cluster && (*ours > *cluster || *ours < *cluster - 1)) {
    found.push_back(warning(fmt::format("{} is not supported by an API server of {}", image,
                                        version["gitVersion"].text()),
                            "run `helm upgrade`, which picks the cluster's version"));
  }
  return found;
}

Verdicts extender(Snapshot& snapshot) {
  Verdicts found;
  const std::string fix = read_log_of(snapshot, "cellshare");
  for (const Unplaced& each : snapshot.unplaced) {
    if (each.last_error.empty() || each.scheduler != snapshot.scheduler_name() || !found.empty())
      continue;
    found.push_back(failed(fmt::format("the last try of {}/{} failed: {}", each.pod.ref.ns,
                                       each.pod.ref.name, each.last_error),
                           fix));
  }
  const auto& chart = snapshot.installation;
  if (!chart) return found.empty() ? Verdicts{without_chart(snapshot)} : found;

  const auto calls_us = [](const Document& map) {
    return std::ranges::any_of(map["data"].members(), [](const auto& file) {
      return file.second.text().find("bindVerb") != std::string_view::npos;
    });
  };
  if (chart->container("kube-scheduler") &&
      std::ranges::none_of(chart->parts(snapshot.remote, "/api/v1", "configmaps", "scheduler"),
                           calls_us)) {
    found.push_back(failed("kube-scheduler's configuration names no extender", kRestore));
  }
  int ready = 0;
  std::string trouble;
  std::string advice = fix;
  for (const Document& pod : chart->parts(snapshot.remote, "/api/v1", "pods", "scheduler")) {
    if (pod["metadata"]["deletionTimestamp"]) continue;
    if (was_refused(pod.root())) {
      trouble = " (" + condition_of(pod.root(), "PodScheduled")["message"].string() + ')';
      advice = "make room for its pod, or set the chart's scheduler.tolerations";
    }
    for (const JsonView container : pod["status"]["containerStatuses"].items()) {
      if (container["name"].text() != "cellshare") continue;
      ready += static_cast<int>(container["ready"].boolean() == true);
      const std::string reason = container["state"]["waiting"]["reason"].string();
      if (!reason.empty()) trouble = " (" + reason + ')';
      if (std::ranges::count(kImageTroubles, reason) == 0) continue;
      advice = fmt::format("push {} where the nodes can pull it, or set image.repository",
                           chart->container("cellshare")["image"].text());
    }
  }
  const auto wanted = chart->deployment()["spec"]["replicas"].integer().value_or(1);
  const std::string count =
      fmt::format("{} of {} ready{}", ready, counted(wanted, "replica"), trouble);
  found.push_back(ready == 0                           ? failed(count, advice)
                  : ready < wanted || !trouble.empty() ? warning(count, advice)
                                                       : ok(count));
  return found;
}

Verdicts webhook(Snapshot& snapshot) {
  // It meets the restricted Pod Security level, and is never stored.
  constexpr const char* kProbe = R"({"apiVersion":"v1","kind":"Pod",
    "metadata":{"generateName":"cellshare-doctor-","labels":{"sharedgpu/gpu_request":"0.1"}},
    "spec":{"containers":[{"name":"probe","image":"registry.k8s.io/pause:3.10",
      "securityContext":{"runAsNonRoot":true,"allowPrivilegeEscalation":false,
        "capabilities":{"drop":["ALL"]},"seccompProfile":{"type":"RuntimeDefault"}}}]}})";
  const auto reply =
      snapshot.remote.send({"POST", api_path("/api/v1", snapshot.ns(), "pods") + "?dryRun=All",
                            "application/json", kProbe});
  if (reply.ok()) {
    if (Document(reply.body)["spec"]["schedulerName"].text() != "default-scheduler")
      return {ok("it prepared a GPU pod, in a dry run")};
    const char* detail = "no webhook prepares GPU pods";
    if (snapshot.installation && !snapshot.installation->flags("--admission-listen").empty())
      return {failed(detail, kRestore)};
    return {warning(
        detail, "install it, or have each pod set schedulerName: " + snapshot.scheduler_name())};
  }
  const std::string failure = kube::describe_failure(reply);
  if (reply.status == 403 && lacks_runtime_class(snapshot)) {
    return {failed("GPU pods cannot be created: " + failure,
                   "create that RuntimeClass, or clear the chart's gpuPods.runtimeClass")};
  }
  const WebhookFault fault = webhook_fault_in(failure);
  if (fault == WebhookFault::kNone)
    return {skipped("a dry run of a GPU pod was refused: " + failure,
                    "choose a namespace where you may create pods, with -n")};
  return {failed("GPU pods cannot be created: " + failure,
                 fault == WebhookFault::kUntrusted
                     ? "the API server does not trust the certificate: delete its Secret, and run "
                       "`helm upgrade` to make a new one"
                     : "see that a replica is ready, and that the control plane may reach the "
                       "webhook's port (on a private "
                       "GKE cluster, by a firewall rule)")};
}

Verdicts policies(Snapshot& snapshot) {
  if (!snapshot.installation) return {without_chart(snapshot)};
  std::vector<std::string> missing;
  for (const char* kind : {"validatingadmissionpolicies", "validatingadmissionpolicybindings"}) {
    for (const char* name : {"cellshare-pods", "cellshare-bindings"}) {
      if (!snapshot.remote.get(api_path("/apis/admissionregistration.k8s.io/v1", "", kind, name)))
        missing.push_back(fmt::format("{}/{}", kind, name));
    }
  }
  if (missing.empty()) return {ok("allocations cannot be forged or edited")};
  return {failed("allocations are not guarded, for lack of " + name_some(missing), kRestore)};
}

Verdicts certificate(Snapshot& snapshot) {
  const auto& chart = snapshot.installation;
  if (!chart) return {without_chart(snapshot)};
  for (const JsonView volume : chart->pod_spec()["volumes"].items()) {
    if (volume["name"].text() != "certificate") continue;
    const std::string name = volume["secret"]["secretName"].string();
    const Document secret = snapshot.remote.get(api_path("/api/v1", chart->ns(), "secrets", name));
    const auto days =
        http::days_until_expiry(http::decode_base64(secret["data"]["tls.crt"].text()));
    const std::string fix =
        fmt::format("run `kubectl -n {} delete secret {}`, then `helm upgrade`, to make a new one",
                    chart->ns(), name);
    if (!days)
      return {failed(fmt::format("the Secret {} is missing, or holds no certificate", name), fix)};
    if (*days < 0) return {failed("it has expired", fix)};
    const std::string detail = "it expires in " + counted(*days, "day");
    return {*days < 21 ? warning(detail, fix) : ok(detail)};  // cert-manager renews 30 days ahead
  }
  return {skipped("the webhook is turned off")};
}

}  // namespace cellshare::checks
