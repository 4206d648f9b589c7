#include "scheduler/placement/new_room.hpp"

#include <algorithm>
#include <set>

#include "annotations/keys.hpp"
#include "scheduler/placement/fit.hpp"
#include "scheduler/placement/node_filters.hpp"

namespace cellshare {
namespace {

// Where the size is unknown we ask for too little, since the first new node then tells it.
constexpr std::int64_t kLargestGpu = 288 * kGiB;

bool is_pinned(const Constraints& rules) {
  const auto names_host = [](const Requirement& each) {
    return each.key == "kubernetes.io/hostname" && each.test == Requirement::Operator::kIn;
  };
  const auto pins = [&](const NodeTerm& term) {
    return !term.name.empty() || std::ranges::any_of(term.labels, names_host);
  };
  return std::ranges::any_of(rules.node_selector, names_host) ||
         (rules.node_affinity && std::ranges::all_of(*rules.node_affinity, pins));
}

// A cordon or a taint of Kubernetes' own says nothing of the next node of its kind.
bool is_of_wanted_kind(const Constraints& rules, const NodeSpec& node) {
  const auto keeps_off = [&](const Taint& taint) {
    const auto tolerates = [&](const Toleration& each) { return each.tolerates(taint); };
    return taint.effect != "PreferNoSchedule" && !taint.key.starts_with("node.kubernetes.io/") &&
           std::ranges::none_of(rules.tolerations, tolerates);
  };
  return !selector_obstacle(rules, node) && std::ranges::none_of(node.taints, keeps_off);
}

// The largest GPU that it could take; null unless the node has enough such.
const Device* suitable_gpu(const Fit& fit, const Node& node) {
  const Device* found = nullptr;
  for (const Demand& demand : fit.request().demands) {
    int count = 0;
    for (int position = 0; position < std::ssize(node.gpus()); ++position) {
      const Device& gpu = node.gpus()[position];
      if (!Fit::serves(node, position, demand) || !fit.right_model(gpu.model) ||
          demand.on(gpu.memory_bytes).bytes > gpu.memory_bytes)
        continue;
      ++count;
      if (found == nullptr || gpu.memory_bytes > found->memory_bytes) found = &gpu;
    }
    if (count < demand.count) return nullptr;
  }
  return found;
}

Resources without_gpus(Resources host) {
  std::erase_if(host.others, [](const auto& each) {
    return each.first == keys::kSlot || is_vendor_resource(each.first);
  });
  host.pods = 0;
  return host;
}

struct Bin {
  Need first;
  Tenancy load;
  Resources host;

  bool is_for(const Need& need) const {
    const Constraints& a = first.pod->constraints;
    const Constraints& b = need.pod->constraints;
    const Prospect& own = *first.prospect;
    return first.group == need.group && first.gpus() == need.gpus() &&
           own.resource == need.prospect->resource && own.gpu_bytes == need.prospect->gpu_bytes &&
           own.instance_types == need.prospect->instance_types &&
           a.node_selector == b.node_selector && a.node_affinity == b.node_affinity &&
           a.tolerations == b.tolerations;
  }

  bool take(const Need& need) {
    const Prospect& prospect = *need.prospect;
    const Booked more = need.load();
    if (!load.leaves(more.share) || !is_for(need) || !need.apart_on.empty() ||
        need.pod->request.in_vendor_form() ||
        !first.pod->request.sharing.tolerates(need.pod->request.sharing) ||
        load.sum.bytes + more.bytes > (prospect.gpu_bytes > 0 ? prospect.gpu_bytes : kLargestGpu))
      return false;
    Resources together = host;
    if (prospect.host) {
      together.add(without_gpus(need.pod->request.host));
      if (together.lacking_in(*prospect.host)) return false;
    } else {  // their sum could be more than any node has, and then none would come
      together.raise_to(without_gpus(need.pod->request.host));
    }
    host = std::move(together);
    load.add(more);
    return true;
  }
};

Placeholder placeholder_of(const Bin& bin, std::string_view usual_resource) {
  const Need& need = bin.first;
  const Constraints& rules = need.pod->constraints;
  Placeholder made{.asks = bin.host,
                   .constraints = {rules.node_selector, rules.node_affinity, rules.tolerations},
                   .instance_types = need.prospect->instance_types,
                   .group = need.group,
                   .apart_on = need.apart_on,
                   .together_on = need.together_on};
  if (need.pod->request.in_vendor_form()) {
    for (const Demand& each : need.pod->request.demands) made.asks[each.resource] = each.count;
  } else {
    const std::string& own = need.prospect->resource;
    made.asks[own.empty() ? usual_resource : own] = need.gpus();
  }
  return made;
}

}  // namespace

std::optional<Prospect> prospect_for(const Ledger& ledger, const PendingPod& waiting) {
  const Pod& pod = waiting.pod;
  if (is_pinned(pod.constraints) ||
      (!pod.request.sharing.affinity.empty() &&
       !ledger.sharing_affinity(pod.request.sharing.affinity).empty()))
    return std::nullopt;
  const Fit fit(ledger, pod);
  Prospect prospect;
  std::set<std::string> types;
  bool any_unfit = false;
  bool wrong_gpus = false;
  for (const NodeId id : ledger.all_nodes()) {
    const Node& node = ledger.node(id);
    const NodeSpec& spec = *node.spec();
    const bool books = fit.books_on(node);
    if (!(books ? !node.gpus().empty() : has_vendor_resource(spec.allocatable)) ||
        !is_of_wanted_kind(pod.constraints, spec))
      continue;
    const Device* gpu = books ? suitable_gpu(fit, node) : nullptr;
    if ((books && gpu == nullptr) || without_gpus(pod.request.host).lacking_in(spec.allocatable) ||
        (!books && pod.request.host.lacking_in(spec.allocatable))) {
      any_unfit = true;
      wrong_gpus = wrong_gpus || (books && gpu == nullptr);
      continue;
    }
    prospect.nodes.push_back(id);
    types.emplace(spec.labels.find(kInstanceTypeLabel).value_or(""));
    if (!prospect.host) prospect.host.emplace();
    // Some of it goes to DaemonSets.
    Resources usable = spec.allocatable;
    usable.cpu_milli -= usable.cpu_milli / 10;
    usable.memory_bytes -= usable.memory_bytes / 10;
    prospect.host->raise_to(usable);
    if (gpu == nullptr || gpu->memory_bytes < prospect.gpu_bytes) continue;
    const GpuSpec& device = spec.gpus[gpu - node.gpus().data()];
    prospect.gpu_bytes = gpu->memory_bytes;
    prospect.model = gpu->model;
    prospect.resource = device.resource == kNvidiaGpu ? "" : device.resource;
  }
  if (prospect.nodes.empty() && any_unfit) return std::nullopt;
  // An autoscaler knows neither a GPU's model nor its memory.
  const bool is_choosy = wrong_gpus || !pod.request.models.empty();
  if (is_choosy && !types.contains("")) prospect.instance_types.assign(types.begin(), types.end());
  return prospect;
}

Booked Need::load() const {
  const std::int64_t size = prospect->gpu_bytes > 0 ? prospect->gpu_bytes : kLargestGpu;
  const auto& demands = pod->request.demands;
  return demands.size() == 1 ? demands.front().on(size) : Booked{kWholeGpu, size};
}

int Need::gpus() const {
  const Request& request = pod->request;
  int most = (request.total_share() + kWholeGpu - 1) / kWholeGpu;
  for (const Demand& demand : request.demands) most = std::max(most, demand.count);
  return most;
}

std::vector<Placeholder> pack_needs(std::vector<Need> needs, std::string_view usual_resource) {
  std::ranges::stable_sort(needs, std::greater{}, [](const Need& each) {
    return std::pair(each.load().bytes, each.load().share);
  });
  std::vector<Bin> bins;
  for (const Need& need : needs) {
    if (std::ranges::any_of(bins, [&](Bin& each) { return each.take(need); })) continue;
    bins.push_back({need, {}, without_gpus(need.pod->request.host)});
    bins.back().load.add(need.load());
  }
  std::vector<Placeholder> placeholders;
  for (const Bin& bin : bins) {
    Placeholder made = placeholder_of(bin, usual_resource);
    if (made.together_on == "node") {
      made.together_on.clear();
      const auto same = std::ranges::find(placeholders, made.group, &Placeholder::group);
      if (same != placeholders.end()) {
        same->asks.add(made.asks);
        continue;
      }
    }
    placeholders.push_back(std::move(made));
  }
  return placeholders;
}

}  // namespace cellshare
