#include "scheduler/doctor/probe_pod.hpp"

#include <fmt/format.h>

#include "annotations/allocation.hpp"
#include "base/json_writer.hpp"

namespace cellshare {
namespace {

constexpr const char* kWayFix =
    "the line `driver` says how it should arrive; the agent's log on that node has more, and the "
    "chart's agent.driverFrom chooses another way";

// It asks as a user's pod would, so that it takes the same path. It books no share and no memory.
std::string manifest_for(const Installation& chart, const std::string& node) {
  const JsonView image = chart.container("cellshare");
  OrderedJson pod = OrderedJson::parse(R"({
    "metadata": {"generateName": "cellshare-probe-", "labels": {"sharedgpu/gpu_limit": "0.01"}},
    "spec": {
      "restartPolicy": "Never", "activeDeadlineSeconds": 300, "terminationGracePeriodSeconds": 0,
      "automountServiceAccountToken": false, "tolerations": [{"operator": "Exists"}],
      "containers": [{
        "name": "probe", "command": ["cellshare-agent", "probe", "--report=/dev/termination-log"],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {"runAsUser": 0, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}}]}})");
  OrderedJson& spec = pod["spec"];
  spec["containers"][0]["image"] = image["image"].text();
  spec["containers"][0]["imagePullPolicy"] = image["imagePullPolicy"].text();
  if (const JsonView secrets = chart.pod_spec()["imagePullSecrets"])
    spec["imagePullSecrets"] = OrderedJson::parse(secrets.dump());
  const OrderedJson by_name{{"key", "metadata.name"}, {"operator", "In"}, {"values", {node}}};
  spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
      ["nodeSelectorTerms"][0]["matchFields"][0] = by_name;
  return dump_json(pod);
}

}  // namespace

ProbePod::ProbePod(Remote& remote, const Installation& chart, std::string node)
    : remote_(remote), node_(std::move(node)) {
  const Document made =
      remote.post(api_path("/api/v1", chart.ns(), "pods"), manifest_for(chart, node_));
  path_ = kube::pod_path(chart.ns(), made["metadata"]["name"].text());
}

ProbePod::~ProbePod() {
  try {
    remote_.send({.method = "DELETE", .target = path_});
  } catch (const InputError&) {  // it ends by itself, and holds nothing then
  }
}

std::optional<Finding> ProbePod::look(bool last) {
  const Document pod = remote_.get(path_);
  if (!pod) return checks::failed(node_ + ": the pod was deleted before it ended", "try again");
  for (const JsonView status : pod["status"]["containerStatuses"].items()) {
    if (const JsonView ending = status["state"]["terminated"];
        ending && status["name"].text() == "probe")
      return judge(pod.root(), ending);
  }
  if (!last && pod["status"]["phase"].text() != "Failed") return std::nullopt;
  const bool placed = !pod["spec"]["nodeName"].text().empty();
  return checks::failed(
      fmt::format("{}: the pod {}: {}", node_, placed ? "did not start" : "was not placed",
                  last_warning(pod.root())),
      placed ? kWayFix : "mend the links above, or try again when the node has room");
}

std::string ProbePod::last_warning(JsonView pod) {
  std::string message = pod["status"]["message"].string();
  const JsonView metadata = pod["metadata"];
  remote_.list(api_path("/api/v1", metadata["namespace"].text(), "events"),
               "&fieldSelector=" +
                   http::encode("type=Warning,involvedObject.uid=" + metadata["uid"].string()),
               [&](JsonView event) { message = event["message"].string(); });
  return message.empty() ? "no event says why" : message;
}

Finding ProbePod::judge(JsonView pod, JsonView ending) const {
  const std::string_view message = trim(ending["message"].text());
  if (ending["exitCode"].integer() != 0)
    return checks::failed(fmt::format("{}: the pod failed: {}", node_, message), kWayFix);
  const Document report(message);
  if (report["error"])
    return checks::failed(
        fmt::format("{}: the driver does not load: {}", node_, report["error"].text()), kWayFix);

  const GpuGrant given =
      read_allocation(pod["metadata"]["annotations"][keys::kAllocation].text()).gpus.at(0);
  std::vector<std::string> seen;
  bool only_its_own = true;
  for (const JsonView gpu : report["gpus"].items()) {
    const std::string_view uuid = gpu["uuid"].text();
    seen.push_back(uuid.empty() ? gpu["model"].string()
                                : fmt::format("{} ({})", gpu["model"].text(), uuid));
    only_its_own = only_its_own && (uuid.empty() || given.uuid.empty() || uuid == given.uuid);
  }
  if (seen.size() == 1 && only_its_own)
    return checks::ok(
        fmt::format("{}: a pod loads the driver, and sees only its {}", node_, seen.front()));
  return checks::failed(
      fmt::format("{}: a pod that was given GPU {} sees {}", node_, given.index,
                  seen.empty() ? "none" : fmt::format("{}", fmt::join(seen, ", "))),
      kWayFix);
}

}  // namespace cellshare
