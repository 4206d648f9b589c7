#include "scheduler/inspect/snapshot.hpp"

#include <set>

#include "base/file.hpp"
#include "scheduler/kubernetes/claim_reader.hpp"
#include "scheduler/kubernetes/dialects/groups.hpp"
#include "scheduler/kubernetes/placeholder_pod.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"
#include "scheduler/kubernetes/quota_reader.hpp"
#include "scheduler/kubernetes/slice_reader.hpp"
#include "scheduler/server/sync/sync.hpp"
#include "scheduler/server/sync/usage_feed.hpp"

namespace cellshare {
namespace {

Unplaced read_unplaced(JsonView object) {
  Unplaced each{.pod = read_pod(object), .scheduler = object["spec"]["schedulerName"].string()};
  for (const JsonView gate : object["spec"]["schedulingGates"].items()) {
    if (each.other_gate.empty() && gate["name"].text() != keys::kGate)
      each.other_gate = gate["name"].text();
  }
  const JsonView condition = condition_of(object, "PodScheduled");
  if (condition["reason"].text() == "SchedulerError") each.last_error = condition["message"].text();
  return each;
}

}  // namespace

Snapshot::Snapshot(InspectOptions given)
    : options(std::move(given)), remote(kube::find_access(options.kubeconfig, options.context)) {}

void Snapshot::find_installation() {
  chart_hidden = true;
  installation = Installation::find(remote, ns());
  chart_hidden = false;
}

std::string Snapshot::scheduler_name() const {
  const std::string name = installation ? installation->flag("--scheduler-name") : "";
  return name.empty() ? std::string(keys::kSchedulerName) : name;
}

std::optional<std::pair<std::string, std::string>> find_config(Snapshot& snapshot) {
  if (const std::string& file = snapshot.options.config; !file.empty())
    return std::pair(name_in_messages(file), read_file(file, kConfigLimitMib));
  const auto& installation = snapshot.installation;
  auto text = installation ? installation->config(snapshot.remote) : std::nullopt;
  if (!text) return std::nullopt;
  return std::pair(fmt::format("{}'s kubeshare-config.yaml", installation->name()),
                   std::move(*text));
}

void Snapshot::load_config() {
  const auto found = find_config(*this);
  if (!found) return;
  ConfigReading reading = read_config(found->second);
  for (const Diagnostic& each : reading.diagnostics) {
    if (each.is_error) reject("{}", each.format(found->first));
  }
  config_source = found->first;
  cluster.set_config(std::make_shared<const Config>(std::move(reading.config)));
}

void Snapshot::read_slices() try {
  for (const std::string& path : slice_paths()) {
    if (!remote.get(path + "?limit=1")) continue;
    return remote.list(path, "", [&](JsonView slice) { cluster.tell(read_slice(slice)); });
  }
} catch (const Forbidden& error) {
  notes.push_back(fmt::format("DRA drivers' GPUs may be shown as cellshare's: {}", error.what()));
}

void Snapshot::read_resource_quotas() try {
  remote.list(kResourceQuotas, "",
              [&](JsonView quota) { cluster.tell(read_resource_quota(quota)); });
} catch (const Forbidden& error) {
  notes.push_back(fmt::format("ResourceQuotas are left out: {}", error.what()));
}

void Snapshot::read_nodes(const std::function<void(JsonView)>& also) {
  read_slices();
  NodeSync sync(cluster);
  remote.list(NodeSync::kPath, "", [&](JsonView node) {
    sync.changed(node);
    if (also) also(node);
  });
}

void Snapshot::read_pods() {
  PodSync sync(cluster, scheduler_name(), {});
  remote.list(PodSync::kPath, "&fieldSelector=" + http::encode(PodSync::kSelector),
              [&](JsonView pod) {
                if (!node_of(pod).empty() || is_finished(pod)) return sync.changed(pod);
                if (pod["metadata"]["deletionTimestamp"] || is_placeholder(pod)) return;
                Unplaced each = read_unplaced(pod);
                if ((each.pod.request.wants_gpus() && !each.pod.request.in_vendor_form()) ||
                    !each.pod.problem.empty() || each.scheduler == scheduler_name())
                  unplaced.push_back(std::move(each));
              });
}

void Snapshot::read_live_use() {
  PrometheusAccess access = options.prometheus;
  if (access.url.empty() && installation) access = installation->prometheus(remote);
  if (access.url.empty()) return;
  if (access.relay) {
    // The reader keeps only a failure's message.
    access.relay = [this, relay = access.relay](http::Call call) {
      try {
        return relay(std::move(call));
      } catch (const Forbidden&) {
        proxy_forbidden = true;
        throw;
      }
    };
  }
  const auto config = cluster.config();
  const NodeSpecs nodes = gpu_nodes(cluster.engine()->ledger());
  usage = UsageReader(access).poll(nodes, config->settings.usage);
  if (!usage->failure.empty()) usage->failure = access.url + ": " + usage->failure;
  apply_usage(cluster, nodes, *usage, config->settings.usage);
}

void Snapshot::read_everything() {
  try {
    find_installation();
    load_config();
  } catch (const Forbidden& error) {
    if (options.config.empty())
      notes.push_back(fmt::format(
          "the chart's cell file and settings are left out; give --config ({})", error.what()));
    if (!options.config.empty()) load_config();
  }
  read_nodes();
  read_resource_quotas();
  read_pods();
  try {
    read_live_use();
    if (usage && !usage->failure.empty())
      notes.push_back("live use is left out: " + usage->failure);
  } catch (const InputError& error) {
    if (!options.prometheus.url.empty()) throw;
    notes.push_back(fmt::format("live use is left out: {}", error.what()));
  }
}

void Snapshot::assume(const event::GroupChanged& group) {
  groups_read_.insert(group.key);
  cluster.tell(group);
}

void Snapshot::enqueue(Pod pod) {
  const GroupRef& group = pod.gang.group;
  if (group.kind != GroupKind::kNone && groups_read_.insert(group.key).second) {
    const GroupType& type = group_type(group.kind);
    try {
      const Document found =
          remote.get(api_path(type.api_root(), pod.ref.ns, type.resource, group.name));
      if (found) cluster.tell(type.read(found.root()));
    } catch (const Forbidden& error) {
      notes.push_back(fmt::format("a {} is taken to be missing: {}", type.kind, error.what()));
    }
  }
  if (!pod.gang.name.empty() && !pod.constraints.volume_claims.empty()) read_claims(pod.ref.ns);
  cluster.tell(event::PodPending{.pod = std::move(pod), .waits = true});
}

void Snapshot::read_claims(const std::string& ns) {
  if (!claims_read_.insert(ns).second) return;
  try {
    remote.list(fmt::format("/api/v1/namespaces/{}/persistentvolumeclaims", ns), "",
                [&](JsonView claim) { cluster.tell(read_claim(claim)); });
  } catch (const Forbidden& error) {
    notes.push_back(fmt::format("volume claims' access modes are left out: {}", error.what()));
  }
}

void Snapshot::fill_queue() {
  for (const Unplaced& each : unplaced) {
    if (!each.pod.problem.empty() ||
        (each.scheduler == scheduler_name() && each.other_gate.empty()))
      enqueue(each.pod);
  }
  cluster.engine()->allocate_only(clock_now());
}

}  // namespace cellshare
