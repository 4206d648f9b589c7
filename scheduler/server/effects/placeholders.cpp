#include "scheduler/server/effects/placeholders.hpp"

#include <spdlog/spdlog.h>

#include "base/threads.hpp"
#include "platform/kube/list.hpp"

namespace cellshare {
namespace {

constexpr auto kLookEvery = std::chrono::seconds(1);
// Somebody may have deleted one.
constexpr auto kCheckEvery = std::chrono::seconds(30);

}  // namespace

Placeholders::Placeholders(kube::Api& api, Cluster& cluster, AutoscalingOptions options,
                           std::string scheduler_name)
    : api_(api),
      cluster_(cluster),
      options_(std::move(options)),
      scheduler_name_(std::move(scheduler_name)),
      path_(fmt::format("/api/v1/namespaces/{}/pods", http::encode(options_.ns))),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void Placeholders::run(const std::stop_token& stop) {
  std::string complaint;
  const auto attempt = [&](const auto& work) {
    try {
      work();
      complaint.clear();
    } catch (const std::runtime_error& error) {
      if (std::exchange(complaint, error.what()) != error.what())
        spdlog::warn("cannot keep the placeholders for autoscaling: {}", error.what());
      next_check_ = {};
    }
  };
  while (pause_for(stop, kLookEvery)) {
    if (cluster_.leads()) {
      attempt([&] { refresh(stop); });
    } else if (!cluster_.stopping) {
      kept_.reset();
    }
  }
  if (kept_ && !kept_->empty()) attempt([&] { keep_only({}, {}); });
}

// A node that came during the shortage and is of no use yet may still be starting. While
// placeholders fit it no more are added, so a pool that never serves us cannot grow without end.
std::set<std::string> Placeholders::present_nodes(const Ledger& ledger, const Shortage& shortage) {
  const bool is_new = !nodes_before_;
  if (is_new) nodes_before_.emplace();
  std::set<std::string> present;
  for (const NodeId id : ledger.all_nodes()) {
    const Node& node = ledger.node(id);
    const NodeSpec& spec = *node.spec();
    const auto has_gpus = [](const Booking* each) { return each->has_gpus(); };
    const bool has_any = !node.gpus().empty() || has_vendor_resource(spec.allocatable);
    if (is_new && has_any) nodes_before_->insert(spec.name);
    if (nodes_before_->contains(spec.name) || shortage.counted_on.contains(id) ||
        std::ranges::any_of(node.bookings(), has_gpus))
      present.insert(spec.name);
  }
  return present;
}

void Placeholders::refresh(const std::stop_token& stop) {
  const bool is_due = !kept_ || clock_now() >= next_check_;
  PlaceholderSetting setting{scheduler_name_};
  Shortage shortage;
  std::set<std::string> present;
  {
    const auto engine = cluster_.engine();
    if (engine->state().epoch() == epoch_ && !is_due) return;
    epoch_ = engine->state().epoch();
    shortage = engine->shortage(options_.resource, clock_now());
    const Ledger& ledger = engine->ledger();
    if (shortage.placeholders.empty()) nodes_before_.reset();
    if (!shortage.placeholders.empty()) present = present_nodes(ledger, shortage);
    for (const std::string& name : present) {
      const Labels& labels = ledger.node(ledger.find(name)).spec()->labels;
      setting.present_hosts.emplace(labels.find("kubernetes.io/hostname").value_or(name));
    }
  }
  if (is_due) for_karpenter_ = api_.send({.target = "/apis/karpenter.sh"}, stop).ok();
  if (for_karpenter_) {
    setting.present_hosts.clear();
    setting.shuns_agents = true;
    if (!present.empty() && (is_due || present != labelled_)) label_agents(present, stop);
  }
  if (const auto owner = tokens(options_.owner, "/"); owner.size() == 2)
    std::tie(setting.owner_name, setting.owner_uid) = std::tie(owner[0], owner[1]);

  // Named for their content, so that one that is still wanted keeps its age.
  Pods wanted;
  std::map<std::size_t, int> alike;
  for (const Placeholder& each : shortage.placeholders) {
    OrderedJson pod = placeholder_pod(each, setting);
    const std::size_t hash = std::hash<std::string>{}(dump_json(pod));
    const std::string name = fmt::format("cellshare-room-{:x}-{}", hash, alike[hash]++);
    pod["metadata"]["name"] = name;
    wanted[name] = dump_json(pod);
  }
  if (!is_due && wanted == kept_) return;
  keep_only(std::move(wanted), stop);
  next_check_ = clock_now() + kCheckEvery;
}

void Placeholders::label_agents(const std::set<std::string>& nodes, const std::stop_token& stop) {
  std::vector<std::pair<std::string, bool>> changes;
  const auto consider = [&](JsonView agent) {
    const bool wanted = nodes.contains(agent["spec"]["nodeName"].string());
    if (wanted != static_cast<bool>(agent["metadata"]["labels"][kPresentLabel]))
      changes.emplace_back(agent["metadata"]["name"].string(), wanted);
  };
  kube::list_all(
      api_, path_,
      "&labelSelector=" +
          http::encode("app.kubernetes.io/name=cellshare,app.kubernetes.io/component=agent"),
      consider, stop);
  for (const auto& [name, wanted] : changes) {
    OrderedJson change;
    change["metadata"]["labels"][std::string(kPresentLabel)] =
        wanted ? OrderedJson("true") : nullptr;
    write({"PATCH", kube::pod_path(options_.ns, name), "application/merge-patch+json",
           dump_json(change)},
          stop);
  }
  labelled_ = nodes;
}

// Deletes first, so that an autoscaler never sees more than is needed.
void Placeholders::keep_only(Pods wanted, const std::stop_token& stop) {
  std::set<std::string> there;
  kube::list_all(
      api_, path_, "&labelSelector=" + http::encode(kPlaceholderLabel),
      [&](JsonView pod) { there.insert(pod["metadata"]["name"].string()); }, stop);
  kept_ = std::move(wanted);
  for (const std::string& name : there) {
    if (!kept_->contains(name)) write({"DELETE", kube::pod_path(options_.ns, name)}, stop);
  }
  for (const auto& [name, pod] : *kept_) {
    if (!there.contains(name)) write({"POST", path_, "application/json", pod}, stop);
  }
}

void Placeholders::write(http::Call call, const std::stop_token& stop) {
  const bool creates = call.method == "POST";
  const http::Reply reply = api_.send(std::move(call), stop);
  if (!reply.ok() && reply.status != (creates ? 409 : 404)) throw kube::Setback(reply);
}

}  // namespace cellshare
