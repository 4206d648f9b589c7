#include "scheduler/kubernetes/node_reader.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"
#include "scheduler/kubernetes/keys_reader.hpp"
#include "scheduler/kubernetes/resources_reader.hpp"
#include "topology/model.hpp"

namespace cellshare {
namespace {

bool labels_show_mig(JsonView labels) {
  return labels["nvidia.com/gpu.product"].text().find("-MIG-") != std::string_view::npos ||
         std::ranges::any_of(labels.members(), [](const auto& each) {
           return each.first.starts_with("nvidia.com/mig-") && each.first.ends_with(".count") &&
                  each.second.text() != "0";
         });
}

// Of the GPU Operator.
DriverUpgrade upgrade_in(JsonView labels) {
  const std::string_view state = labels["nvidia.com/gpu-driver-upgrade-state"].text();
  if (state == "pod-deletion-required" || state == "drain-required")
    return DriverUpgrade::kNeedsGpus;
  return state == "pod-restart-required" ? DriverUpgrade::kRestarting : DriverUpgrade::kNone;
}

// GPU Feature Discovery's labels; empty if the node has none.
std::vector<GpuDevice> labelled_gpus(JsonView labels) {
  const JsonView stated = labels["nvidia.com/gpu.count"];
  if (!stated) return {};
  const auto count = parse_integer(stated.text());
  if (!count || *count < 0 || *count > kMostGpusPerNode) {
    reject("the label nvidia.com/gpu.count is {}; it must be from 0 to {}", quote(stated.text()),
           kMostGpusPerNode);
  }
  std::string_view model = labels["nvidia.com/gpu.product"].text();
  if (labels_show_mig(labels)) {
    reject("its labels describe MIG instances, and not which GPUs are whole; run the agent there");
  }
  constexpr std::string_view kTimeSliced = "-SHARED";
  if (model.ends_with(kTimeSliced)) model.remove_suffix(kTimeSliced.size());
  const auto mib = parse_integer(labels["nvidia.com/gpu.memory"].text()).value_or(0);
  const std::int64_t bytes = mib > 0 && mib <= kMostGpuBytes / kMiB ? mib * kMiB : 0;

  std::vector<GpuDevice> gpus;
  gpus.reserve(*count);
  for (int index = 0; index < *count; ++index) {
    gpus.push_back({.index = index, .model = std::string(model), .memory_bytes = bytes});
  }
  return gpus;
}

std::string plugin_offering(std::string_view resource) {
  return resource.empty() ? "" : fmt::format("the device plugin for {}", resource);
}

// An agent that has gone leaves its annotation, and the vendor's plugin may have come back.
std::vector<std::string> our_offers(JsonView node, std::vector<std::string> listed) {
  if (listed.empty()) return listed;
  const Resources there = read_resources(node["status"]["allocatable"]);
  if (there.amount(keys::kSlot) == 0)
    std::erase_if(listed, [&](const std::string& name) { return there.amount(name) > 0; });
  return listed;
}

std::string owner_of(JsonView node, const NodeNotes& notes) {
  // While a plugin restarts, kubelet shows its GPUs in the capacity alone. Our agent offers none
  // before it has waited for that.
  bool has_instances = false;
  for (const char* list : {"allocatable", "capacity"}) {
    const GpuResources offered = gpu_resources(node["status"][list], notes.offers);
    if (offered.unplaced())
      return plugin_offering(offered.other.empty() ? offered.vendor : offered.other);
    has_instances = has_instances || !offered.mig.empty();
    if (!notes.offers.empty()) break;
  }
  // A plugin that offers only MIG instances has left the other GPUs to us.
  return has_instances || notes.rival.empty() ? "" : "the GPU plugin of " + notes.rival;
}

class NodeReader {
 public:
  NodeReader(JsonView node, const Config& config)
      : node_(node),
        labels_(node["metadata"]["labels"]),
        annotations_(node["metadata"]["annotations"]),
        config_(config),
        notes_(node_notes(node)),
        spec_{.name = node["metadata"]["name"].string()},
        cells_(config.cells.gpus_of(spec_.name)) {}

  NodeReading read() {
    spec_.allocatable = read_resources(node_["status"]["allocatable"]);
    spec_.cordoned = node_["spec"]["unschedulable"].boolean() == true;
    spec_.labels = Labels(key_values(labels_));
    for (const JsonView taint : node_["spec"]["taints"].items())
      spec_.taints.push_back(
          {taint["key"].string(), taint["value"].string(), taint["effect"].string()});
    read_cells();
    spec_.offers = notes_.offers;
    spec_.unbooked = notes_.unbooked;
    spec_.managed = is_ours();
    if (spec_.cordoned) spec_.driver_upgrade = upgrade_in(labels_);
    if (!spec_.managed) return {std::move(spec_), std::move(problems_)};

    for (const JsonView entry : node_["status"]["addresses"].items()) {
      spec_.addresses.push_back(entry["address"].string());
    }
    try {
      describe(devices());
    } catch (const InputError& error) {
      spec_.inventory_broken = !spec_.mig_unknown;
      warn(NodeFault::kInventory, fmt::format("it takes no GPU pod: {}", error.what()));
    }
    if (!spec_.gpus.empty()) link();
    return {std::move(spec_), std::move(problems_)};
  }

 private:
  void warn(NodeFault fault, std::string cause, std::string fix = "") {
    Problem problem{std::move(cause), std::move(fix)};
    spec_.warnings.push_back(problem.message());
    problems_.emplace(fault, std::move(problem));
  }

  void read_cells() {
    const CellTree& tree = config_.cells;
    for (int cell = cells_.empty() ? Cell::kNone : cells_.front(); cell != Cell::kNone;
         cell = tree[cell].parent) {
      if (tree[cell].level > CellLevel::kNode) continue;
      // With its number, since two roots can have one id.
      const std::string path =
          tree[cell].level == CellLevel::kNode ? "" : fmt::format("{} {}", cell, tree.path(cell));
      spec_.cells.insert(spec_.cells.begin(), {lower(tree[cell].type), path, tree[cell].id});
    }
  }

  bool is_ours() {
    const bool claimed = !cells_.empty() || lower(labels_[keys::kSharedLabel].text()) == "true";
    const GpuResources offered = gpu_resources(node_["status"]["allocatable"], spec_.offers);
    if (claimed && !offered.vendor.empty()) {
      warn(NodeFault::kContested, "the vendor's device plugin also offers its GPUs",
           "turn that plugin off on this node");
    }
    spec_.owner = claimed ? plugin_offering(offered.other) : owner_of(node_, notes_);
    return spec_.owner.empty() && (claimed || annotations_[keys::kGpus]);
  }

  std::vector<GpuDevice> devices() {
    spec_.mig_unknown = !annotations_[keys::kGpus] && labels_show_mig(labels_);
    auto gpus = reported_gpus(node_);
    const std::string_view instances =
        gpu_resources(node_["status"]["allocatable"], spec_.offers).mig;
    if (spec_.mig_unknown || (!instances.empty() && std::ranges::none_of(gpus, &GpuDevice::mig))) {
      spec_.mig_unknown = true;
      reject("it has MIG instances, and nothing says which GPUs are whole; run the agent there");
    }
    if (!gpus.empty() || annotations_[keys::kGpus]) return gpus;
    for (int index = 0; index < std::ssize(cells_); ++index) gpus.push_back({.index = index});
    if (gpus.empty()) {
      warn(NodeFault::kUndescribed, "nothing says which GPUs it has",
           fmt::format("annotate it with {}, or add it to the cell file", keys::kGpus));
    }
    return gpus;
  }

  void describe(std::vector<GpuDevice> gpus) {
    if (!cells_.empty() && cells_.size() != gpus.size()) {
      warn(NodeFault::kGpuCount,
           fmt::format("the cell file gives it {} and the node reports {}",
                       counted(std::ssize(cells_), "GPU"), gpus.size()),
           "correct the file");
    }
    bool model_differs = false;
    spec_.gpus.reserve(gpus.size());
    for (GpuDevice& device : gpus) {
      std::string cell_id = fmt::format("{}/{}", spec_.name, device.index + 1);
      if (device.index < std::ssize(cells_)) {
        cell_id = config_.cells.path(cells_[device.index]);
        const std::string& filed = config_.cells[cells_[device.index]].type;
        if (device.model.empty()) device.model = filed;
        if (model_key(filed) != model_key(device.model) && !std::exchange(model_differs, true)) {
          warn(NodeFault::kGpuModel,
               fmt::format("GPU {} is {} in the cell file and the node reports {}", device.index,
                           quote(filed), quote(device.model)),
               "correct the file");
        }
      }
      if (is_excluded(device)) {
        spec_.excluded.push_back(std::move(device));
        continue;
      }
      const int priority = config_.priority_of(device.model);
      add({std::move(device), std::move(cell_id), priority});
    }
    if (spec_.gpus.size() <= kMostGpusPerNode) return;
    spec_.gpus.clear();
    reject("it has more than {} GPUs and MIG instances", kMostGpusPerNode);
  }

  // A card that is split stands in the books as its instances, if they are ours.
  void add(GpuSpec card) {
    const GpuDevice& whole = card.device;
    const std::size_t before = spec_.gpus.size();
    const int count =
        whole.mig && has_own_instances() ? static_cast<int>(whole.mig_instances.size()) : 0;
    for (int number = 0; number < count; ++number) {
      const MigInstance& instance = whole.mig_instances[number];
      if (instance.profile.empty()) continue;
      GpuDevice device = whole.part(instance);
      if (is_excluded(device)) {
        spec_.excluded.push_back(std::move(device));
        continue;
      }
      const auto part = std::clamp<std::int64_t>(
          instance.memory_bytes * kWholeGpu / std::max<std::int64_t>(1, whole.memory_bytes), 1,
          kWholeGpu);
      const std::string resource = mig_resource(
          instance.profile,
          offers_instances_as_gpus([this](std::string_view key) { return labels_[key].text(); }));
      spec_.gpus.push_back({std::move(device), card.cell_id, card.model_priority,
                            spec_.is_offering(resource) ? resource : "", number,
                            static_cast<int>(part)});
    }
    if (spec_.gpus.size() > before) return;
    for (const std::string_view name : {kNvidiaGpu, kAmdGpu}) {
      if (!whole.mig && spec_.is_offering(name)) card.resource = name;
    }
    spec_.gpus.push_back(std::move(card));
  }

  bool has_own_instances() const {
    const auto has_others = [&](const char* list) {
      return gpu_resources(node_["status"][list], spec_.offers).any();
    };
    return notes_.rival.empty() && !has_others("allocatable") &&
           !(spec_.offers.empty() && has_others("capacity"));
  }

  // Labels have dashes where a model's name has spaces.
  bool is_excluded(const GpuDevice& gpu) const {
    const auto dashed = [](std::string_view name) { return replaced(name, " ", "-"); };
    return std::ranges::any_of(config_.settings.excluded_gpus, [&](const std::string& pattern) {
      return !pattern.empty() && (matches_pattern(gpu.uuid, pattern) ||
                                  matches_pattern(dashed(gpu.model), dashed(pattern)) ||
                                  model_key(gpu.model) == model_key(pattern));
    });
  }

  // By GPU index; nothing if the node has no usable matrix.
  std::optional<LinkMatrix> annotated_links(int size) {
    const Settings& settings = config_.settings;
    const JsonView annotation = annotations_[settings.topology_annotation];
    if (!annotation) return std::nullopt;
    try {
      LinkMatrix links = read_matrix(annotation.text(), settings.matrix_numbers).links;
      // It may be larger: the inventory can leave out a GPU that is kept for other use.
      if (links.size() >= size) return links;
      reject("it covers {} and the node has {}", counted(links.size(), "GPU"), size);
    } catch (const InputError& error) {
      warn(NodeFault::kLinks, fmt::format("its link scores are ignored: {}: {}",
                                          settings.topology_annotation, error.what()));
    }
    return std::nullopt;
  }

  void link() {
    std::vector<int> indices;
    std::vector<int> numa_nodes;
    for (const GpuSpec& gpu : spec_.gpus) {
      indices.push_back(gpu.device.index);
      numa_nodes.push_back(gpu.device.numa_node);
    }
    const int size = indices.back() + 1;
    spec_.links = config_.cells.links_of(spec_.name, size).restricted_to(indices);
    if (const auto annotated = annotated_links(size)) {
      const LinkMatrix by_cells = std::exchange(spec_.links, annotated->restricted_to(indices));
      if (!spec_.links.groupings().empty()) numa_nodes = {-1};  // the matrix has them already
      for (const auto& grouping : by_cells.groupings()) spec_.links.add_grouping(grouping);
    }
    if (std::ranges::min(numa_nodes) >= 0) spec_.links.add_grouping(std::move(numa_nodes));
    // An instance has no link to any other device.
    for (int a = 0; a < spec_.links.size(); ++a) {
      for (int b = 0; b < a; ++b) {
        if (std::max(spec_.gpus[a].instance, spec_.gpus[b].instance) >= 0) spec_.links.set(a, b, 0);
      }
    }
  }

  JsonView node_;
  JsonView labels_;
  JsonView annotations_;
  const Config& config_;
  NodeNotes notes_;
  NodeSpec spec_;
  std::map<NodeFault, Problem> problems_;
  std::span<const int> cells_;
};

}  // namespace

std::vector<GpuDevice> reported_gpus(JsonView node) {
  const JsonView inventory = node["metadata"]["annotations"][keys::kGpus];
  if (!inventory) return labelled_gpus(node["metadata"]["labels"]);
  try {
    return read_inventory(inventory.text());
  } catch (const InputError& error) {
    reject("{}: {}", keys::kGpus, error.what());
  }
}

NodeNotes node_notes(JsonView node) try {
  const JsonView inventory = node["metadata"]["annotations"][keys::kGpus];
  NodeNotes notes = inventory ? read_node_notes(inventory.text()) : NodeNotes{};
  notes.offers = our_offers(node, std::move(notes.offers));
  return notes;
} catch (const InputError&) {  // reading its GPUs says what is wrong
  return {};
}

std::string other_owner(JsonView node) {
  return owner_of(node, node_notes(node));
}

NodeReading examine_node(JsonView node, const Config& config) {
  return NodeReader(node, config).read();
}

NodeSpec read_node(JsonView node, const Config& config) {
  return examine_node(node, config).spec;
}

}  // namespace cellshare
