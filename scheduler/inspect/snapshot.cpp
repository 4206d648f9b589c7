#include "scheduler/inspect/snapshot.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "base/file.hpp"
#include "scheduler/kubernetes/claim_reader.hpp"
#include "scheduler/kubernetes/dialects/groups.hpp"
#include "scheduler/kubernetes/placeholder_pod.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"
#include "scheduler/kubernetes/quota_reader.hpp"
#include "scheduler/kubernetes/slice_reader.hpp"
#include "scheduler/report/causes.hpp"
#include "scheduler/server/effects/wait_notices.hpp"
#include "scheduler/server/sync/sync.hpp"
#include "scheduler/server/sync/usage_feed.hpp"

namespace cellshare {
namespace {

Unplaced read_unplaced(JsonView object, const std::string& our_scheduler) {
  Unplaced each{.pod = read_pod(object), .scheduler = object["spec"]["schedulerName"].string()};
  each.diversion = read_diversion(object, each.pod, our_scheduler);
  const JsonView condition = condition_of(object, "PodScheduled");
  if (condition["reason"].text() == "SchedulerError") each.last_error = condition["message"].text();
  each.kept_out =
      condition["message"].text().find(cause_text(Cause::kReserved)) != std::string::npos;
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

void Snapshot::read_pods(const std::string& only_ns) {
  const std::string ours = scheduler_name();
  PodSync sync(cluster, ours, {});
  remote.list(api_path("/api/v1", only_ns, "pods"),
              "&fieldSelector=" + http::encode(PodSync::kSelector), [&](JsonView pod) {
                if (!node_of(pod).empty() || is_finished(pod)) return sync.changed(pod);
                if (is_placeholder(pod)) return;
                Unplaced each = read_unplaced(pod, ours);
                if (concerns_us(pod, each.pod, ours)) unplaced.push_back(std::move(each));
              });
}

void Snapshot::read_notices(const std::string& own_ns) try {
  if (unplaced.empty()) return;
  const auto take = [&](JsonView event) {
    auto notice = read_wait_notice(event);
    if (!notice) return;
    const std::string uid = event["involvedObject"]["uid"].string();
    heard_[uid] = notice->heard;
    if (notice->reserved) hearsay_.reserved[uid] = std::move(*notice->reserved);
    if (is_held_back(notice->diagnosis)) hearsay_.held_back.insert(uid);
    cluster.engine().sidelines().told[uid] = std::move(notice->diagnosis);
  };
  const std::string query =
      "&fieldSelector=" + http::encode(fmt::format("reason={}", WaitNotice::kReason));
  try {
    remote.list(api_path("/api/v1", "", "events"), query, take);
  } catch (const Forbidden&) {
    if (own_ns.empty()) throw;
    remote.list(api_path("/api/v1", own_ns, "events"), query, take);
  }
} catch (const Forbidden& error) {
  notes.push_back(
      fmt::format("what only the server knows of waiting pods is left out: {}", error.what()));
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
  } catch (const InputError& error) {
    const auto text = installation && options.config.empty()
                          ? installation->last_good_config(remote)
                          : std::nullopt;
    ConfigReading reading = read_config(text.value_or(""));
    if (!reading.ok()) throw;
    notes.push_back(fmt::format("the last good cell file is in use: {}", error.what()));
    cluster.set_config(std::make_shared<const Config>(std::move(reading.config)));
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

void Snapshot::read_group(const Pod& member) {
  const GroupRef& group = member.gang.group;
  if (group.kind != GroupKind::kNone && groups_read_.insert(group.key).second) {
    const GroupType& type = group_type(group.kind);
    try {
      const Document found =
          remote.get(api_path(type.api_root(), member.ref.ns, type.resource, group.name));
      if (found) cluster.tell(type.read(found.root()));
    } catch (const Forbidden& error) {
      notes.push_back(fmt::format("a {} is taken to be missing: {}", type.kind, error.what()));
    }
  }
}

void Snapshot::enqueue(Pod pod) {
  read_group(pod);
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
  // Pods of one second stand in the order in which the server heard of them.
  std::ranges::stable_sort(unplaced, {}, [&](const Unplaced& each) {
    const auto heard = heard_.find(each.pod.ref.uid);
    return heard == heard_.end() ? std::numeric_limits<std::uint64_t>::max() : heard->second;
  });
  for (const Unplaced& each : unplaced) {
    const std::string& uid = each.pod.ref.uid;
    // Until the server's event comes, kube-scheduler's word will do.
    if (each.kept_out)
      cluster.engine().sidelines().told.try_emplace(uid, diagnose_kept_room("", {}));
    if (each.diversion) {
      cluster.engine().sidelines().diverted[uid] = {each.pod, each.diversion};
    } else {
      enqueue(each.pod);
    }
  }
  cluster.engine()->allocate_only(clock_now(), hearsay_);
}

}  // namespace cellshare
