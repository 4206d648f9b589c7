#include "scheduler/doctor/survey.hpp"

#include <fmt/format.h>

#include <set>

#include "scheduler/kubernetes/node_reader.hpp"
#include "scheduler/kubernetes/resources_reader.hpp"
#include "scheduler/report/wording.hpp"
#include "scheduler/server/sync/sync.hpp"

namespace cellshare {
namespace {

bool seems_to_have_gpus(JsonView node) {
  const JsonView labels = node["metadata"]["labels"];
  return gpu_resources(node["status"]["allocatable"]).any() ||
         node["metadata"]["annotations"][keys::kGpus] ||
         labels["cloud.google.com/gke-accelerator"] || labels["nvidia.com/gpu.count"] ||
         labels["nvidia.com/gpu.present"].text() == "true" ||
         labels["feature.node.kubernetes.io/amd-gpu"] ||
         labels["feature.node.kubernetes.io/amd-vgpu"];
}

void check_names(const Config& config, const Ledger& ledger, Survey& survey) {
  std::vector<std::string_view> spare;
  std::set<std::string_view> models;
  for (const Node& node : ledger.nodes()) {
    if (node.spec() && config.cells.gpus_of(node.spec()->name).empty())
      spare.push_back(node.spec()->name);
    for (const Device& gpu : node.gpus()) models.insert(ledger.models()[gpu.model]);
  }
  for (const auto& [name, gpus] : config.cells.nodes()) {
    if (ledger.node(ledger.find(name)).spec()) continue;
    constexpr std::size_t kMostGuesses = 20;
    const auto meant =
        survey.mismatches.size() < kMostGuesses ? closest(name, spare) : std::nullopt;
    survey.mismatches.push_back({fmt::format("the cluster has no node {}", quote(name)),
                                 meant ? fmt::format("write {} if that was meant", *meant)
                                       : "a node-level cellId is a name from `kubectl get nodes`"});
  }
  for (const auto& [ns, quota] : config.settings.rules.quotas) {
    for (const auto& [model, limit] : quota.models) {
      if (models.contains(model)) continue;
      survey.mismatches.push_back(
          {fmt::format("the quota of {} limits the model {}, which no node has", ns, quote(model)),
           "use a name from `cellshare status`"});
    }
  }
}

std::string_view label_name(std::string_view key) {
  return key.substr(key.rfind('/') + 1);
}

}  // namespace

Survey survey_nodes(Snapshot& snapshot) {
  Survey survey;
  const auto config = snapshot.cluster.config();
  const Config without_cells{.settings = config->settings};
  snapshot.read_nodes([&](JsonView node) {
    const auto [spec, problems] = examine_node(node, *config);
    // Only the engine knows of DRA drivers.
    const auto engine = snapshot.cluster.engine();
    const std::string owner = engine->ledger().node(engine->ledger().find(spec.name)).spec()->owner;
    if (!owner.empty()) return survey.by_owner[owner].push_back(spec.name);
    if (!spec.managed) {
      if (seems_to_have_gpus(node)) survey.unmanaged.push_back(spec.name);
      return;
    }
    ++survey.managed_nodes;
    if (const std::string way = node_notes(node).driver_way; !way.empty())
      survey.by_driver_way[way].push_back(spec.name);
    survey.gpus += static_cast<int>(spec.gpus.size());
    // What remains without the file is the node's own doing.
    const auto own = examine_node(node, without_cells).problems;
    for (const auto& [fault, problem] : problems) {
      auto& list = own.contains(fault) ? survey.node_problems : survey.mismatches;
      list.push_back({fmt::format("node {}: {}", spec.name, problem.cause), problem.fix});
    }
    if (config->cells.size() > 0 && config->cells.gpus_of(spec.name).empty())
      survey.unlisted.push_back(spec.name);
    const auto slots = parse_quantity(node["status"]["allocatable"][keys::kSlot].text());
    if (!slots || slots->value == 0) survey.without_slots.push_back(spec.name);
    for (const GpuSpec& gpu : spec.gpus) {
      if (!gpu.device.healthy)
        survey.unhealthy.push_back(fmt::format("{} GPU {}", spec.name, gpu.number()));
    }
  });
  check_names(*config, snapshot.cluster.engine()->ledger(), survey);
  return survey;
}

ConfigDraft draft_from_cluster(Remote& remote, std::vector<std::string> group_by) {
  ConfigDraft draft;
  std::vector<std::map<std::string, std::string>> labels;
  std::set<std::string> keys_seen;
  std::vector<std::string> undescribed;
  std::vector<std::string> contested;
  remote.list(NodeSync::kPath, "", [&](JsonView node) {
    ConfigDraft::Node drafted{.name = node["metadata"]["name"].string()};
    try {
      for (const GpuDevice& gpu : reported_gpus(node)) drafted.models.push_back(gpu.model);
    } catch (const InputError& error) {
      draft.remarks.push_back(fmt::format("{} is left out: {}.", drafted.name, error.what()));
      return;
    }
    if (drafted.models.empty() || std::ranges::count(drafted.models, "") > 0) {
      if (seems_to_have_gpus(node)) undescribed.push_back(drafted.name);
      return;
    }
    // Listing a node would claim its GPUs.
    if (!other_owner(node).empty() &&
        lower(node["metadata"]["labels"][keys::kSharedLabel].text()) != "true")
      return contested.push_back(drafted.name);
    labels.emplace_back();
    for (const auto& [key, value] : node["metadata"]["labels"].members()) {
      labels.back().emplace(key, value.text());
      keys_seen.emplace(key);
    }
    draft.nodes.push_back(std::move(drafted));
  });
  if (!undescribed.empty())
    draft.remarks.push_back(fmt::format("Left out until an agent says which GPUs they have: {}.",
                                        name_some(undescribed)));
  if (!contested.empty())
    draft.remarks.push_back(fmt::format(
        "Left out while the vendor's device plugin has their GPUs: {}.", name_some(contested)));

  if (draft.nodes.empty()) {
    reject(
        "no node has GPUs to list; install the agent first, or give `nvidia-smi -L`'s output with "
        "--from{}{}",
        draft.remarks.empty() ? "" : ". ", fmt::join(draft.remarks, " "));
  }

  for (const std::string& key : group_by) {
    if (!keys_seen.contains(key))
      reject("no GPU node has the label {}; see `kubectl get nodes --show-labels`", quote(key));
  }
  if (group_by.empty()) {
    if (keys_seen.contains("topology.kubernetes.io/zone"))
      group_by.emplace_back("topology.kubernetes.io/zone");
    const auto rack = std::ranges::find_if(
        keys_seen, [](const std::string& key) { return lower(label_name(key)) == "rack"; });
    if (rack != keys_seen.end()) group_by.push_back(*rack);
  }
  for (const std::string& key : group_by) {
    draft.levels.emplace_back(label_name(key));
    for (std::size_t node = 0; node < labels.size(); ++node)
      draft.nodes[node].groups.push_back(labels[node][key]);
  }
  return draft;
}

}  // namespace cellshare
