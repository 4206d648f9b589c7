#include "scheduler/report/remedies.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "annotations/keys.hpp"
#include "base/quantity.hpp"
#include "scheduler/placement/fit.hpp"
#include "scheduler/placement/node_filters.hpp"

namespace cellshare {
namespace {

const Node* first_fit(const Ledger& ledger, const Pod& pod, const NodeSet& nodes) {
  const Fit fit(ledger, pod);
  for (const NodeId id : nodes) {
    const Node& node = ledger.node(id);
    if (fit.fits(node) && has_host_room(pod, node)) return &node;
  }
  return nullptr;
}

// The server and a copy of the cluster number the nodes differently, and must name the same one.
const Node* first_fit_by_name(const Ledger& ledger, const Pod& pod, const NodeSet& nodes) {
  const Fit fit(ledger, pod);
  const Node* first = nullptr;
  for (const NodeId id : nodes) {
    const Node& node = ledger.node(id);
    if ((first == nullptr || node.spec()->name < first->spec()->name) && fit.fits(node) &&
        has_host_room(pod, node))
      first = &node;
  }
  return first;
}

// The largest of 1 to `most` that passes, given that all below it do; 0 if none does.
template <typename Test>
std::int64_t largest_passing(std::int64_t most, Test passes) {
  std::int64_t known = 0;
  while (known < most) {
    const std::int64_t middle = (known + most + 1) / 2;
    if (passes(middle)) {
      known = middle;
    } else {
      most = middle - 1;
    }
  }
  return known;
}

// People write "A100" for "NVIDIA A100-SXM4-80GB". By key.
std::map<std::string, std::string> models_meant(const Ledger& ledger, const Request& wanted) {
  std::map<std::string, std::string> meant;
  std::set<std::string> whole_names;
  for (const Node& node : ledger.nodes()) {
    for (std::size_t position = 0; position < node.gpus().size(); ++position) {
      const std::string& key = ledger.models()[node.gpus()[position].model];
      const auto is_part = [&](const std::string& typed) {
        return typed != key && key.find(typed) != std::string::npos;
      };
      if (std::ranges::any_of(wanted.models, is_part))
        meant.try_emplace(key, node.spec()->gpus[position].device.model);
      if (std::ranges::count(wanted.models, key) > 0) whole_names.insert(key);
    }
  }
  // An A10 that is there and full is no short name for an A100.
  if (whole_names.size() == wanted.models.size()) meant.clear();
  return meant;
}

class Suggestions {
 public:
  Suggestions(const Ledger& ledger, const Pod& pod, const NodeSet& nodes)
      : ledger_(ledger), pod_(pod), nodes_(nodes) {}

  void try_less_of_one(std::size_t number) {
    number_ = number;
    const Demand& demand = pod_.request.demands[number];
    if (!demand.resource.empty()) return try_fewer_of_vendors(demand);
    const std::size_t before = found.size();
    if (const auto share = most_share(demand))
      suggest(with_share(demand, share), "set " + set_share(share));
    if (const auto mib = most_mib(demand))
      suggest(with_memory(demand, mib), "set " + set_memory(demand, mib));
    const auto with_count = [&](std::int64_t count) {
      Demand fewer = demand;
      fewer.count = static_cast<int>(count);
      return fewer;
    };
    const auto fits_with = [&](std::int64_t count) { return fits(with_count(count)); };
    if (const auto count = demand.counted ? largest_passing(demand.count, fits_with) : 0)
      suggest(with_count(count), fmt::format("set {} to \"{}\"", key(keys::kCount), count));
    if (found.size() == before) suggest(with_memory(demand, 0), "remove " + key(keys::kMemory));
  }

  void try_looser() {
    Pod looser = pod_;
    for (const auto& [model, name] : models_meant(ledger_, pod_.request)) {
      looser.request.models = {model};
      const std::string words = fmt::format("set {} to the model's whole name, {}", keys::kModel,
                                            replaced(name, " ", "-"));
      if (!suggest(looser, words)) found.push_back(words + ", and wait for room on one");
    }
    looser.request.models.clear();
    suggest(looser, fmt::format("remove {}", keys::kModel));
    looser = pod_;
    looser.request.sharing = {};
    suggest(looser, "remove the keys that say who shares its GPU");
  }

  void try_less_of_both(std::size_t number) {
    number_ = number;
    const Demand& demand = pod_.request.demands[number];
    const auto share = demand.resource.empty() ? most_share(with_memory(demand, 1)) : 0;
    if (share == 0) return;
    const auto mib = most_mib(with_share(demand, share));
    suggest(
        with_memory(with_share(demand, share), mib),
        fmt::format("set {} and {}", set_share(share), set_memory(with_share(demand, share), mib)));
  }

  std::vector<std::string> found;

 private:
  void try_fewer_of_vendors(const Demand& demand) {
    const auto with_count = [&](std::int64_t count) {
      Pod fewer = pod_;
      fewer.request.demands[number_].count = static_cast<int>(count);
      fewer.request.host[demand.resource] = count;
      return fewer;
    };
    const auto count = largest_passing(demand.count, [&](std::int64_t each) {
      return first_fit(ledger_, with_count(each), nodes_) != nullptr;
    });
    if (count > 0) suggest(with_count(count), fmt::format("set {} to {}", demand.resource, count));
  }

  // As gpu_request has it, in thousandths: without gpu_count, above one GPU it counts whole ones.
  Demand with_share(Demand demand, std::int64_t share) const {
    const int count = demand.count;
    if (!demand.counted) demand.count = std::max(1, static_cast<int>(share / kWholeGpu));
    if (pod_.request.as_resources) demand.memory_bytes = demand.memory_bytes * count / demand.count;
    demand.share = static_cast<int>(std::min<std::int64_t>(share, kWholeGpu));
    return demand;
  }

  static Demand with_memory(Demand demand, std::int64_t mib) {
    demand.memory_bytes = mib * kMiB;
    demand.memory_part = 0;
    return demand;
  }

  Pod with(const Demand& demand) const {
    Pod changed = pod_;
    changed.request.demands[number_] = demand;
    return changed;
  }

  bool fits(const Demand& demand) const {
    return first_fit(ledger_, with(demand), nodes_) != nullptr;
  }

  std::int64_t most_share(const Demand& base) const {
    const auto share =
        largest_passing(std::int64_t{base.counted ? 1 : base.count} * base.share,
                        [&](std::int64_t each) { return fits(with_share(base, each)); });
    return share > kWholeGpu ? share / kWholeGpu * kWholeGpu : share;
  }

  std::int64_t most_mib(const Demand& base) const {
    return largest_passing((base.memory_bytes > 0 ? base.memory_bytes : kMostGpuBytes) / kMiB,
                           [&](std::int64_t each) { return fits(with_memory(base, each)); });
  }

  std::string key(std::string_view stem) const {
    const std::string& container = pod_.request.demands[number_].container;
    if (!pod_.request.as_resources) return keys::of_container(stem, container);
    return fmt::format("{} of {}",
                       stem == keys::kMemory ? keys::kMemoryResource : keys::kMilliResource,
                       container);
  }

  std::string set_share(std::int64_t share) const {
    return fmt::format("{} to \"{}\"", key(keys::kRequest),
                       pod_.request.as_resources ? std::to_string(share) : format_milli(share));
  }

  std::string set_memory(const Demand& demand, std::int64_t mib) const {
    if (pod_.request.as_resources) mib *= demand.count;  // the resource is for all of its GPUs
    return fmt::format(
        "{} to {}", key(keys::kMemory),
        mib % 1024 == 0 ? fmt::format("{}Gi", mib / 1024) : fmt::format("{}Mi", mib));
  }

  void suggest(const Demand& demand, const std::string& words) { suggest(with(demand), words); }

  bool suggest(const Pod& changed, const std::string& words) {
    const Node* node =
        changed.request == pod_.request ? nullptr : first_fit_by_name(ledger_, changed, nodes_);
    if (node == nullptr) return false;
    found.push_back(fmt::format("{}: {} then fits on {}", words,
                                pod_.gang.name.empty() ? "it" : "this member", node->spec()->name));
    return true;
  }

  const Ledger& ledger_;
  const Pod& pod_;
  const NodeSet& nodes_;
  std::size_t number_ = 0;  // of the demand that is being changed
};

}  // namespace

std::vector<std::string> smaller_requests(const Ledger& ledger, const Pod& pod,
                                          const NodeSet& nodes) {
  Suggestions suggestions(ledger, pod, nodes);
  const std::size_t demands = pod.request.demands.size();
  for (std::size_t number = 0; number < demands; ++number) suggestions.try_less_of_one(number);
  if (demands > 0) suggestions.try_looser();
  for (std::size_t number = 0; number < demands && suggestions.found.empty(); ++number)
    suggestions.try_less_of_both(number);
  return std::move(suggestions.found);
}

}  // namespace cellshare
