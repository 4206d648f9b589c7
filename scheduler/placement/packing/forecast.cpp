#include "scheduler/placement/packing/forecast.hpp"

#include <atomic>
#include <cmath>
#include <map>

#include "topology/model.hpp"

namespace cellshare {
namespace {

// One set of weights for every cluster; docs/architecture.md says what each term is for.
constexpr double kChances = 10;   // pods that are offered a GPU's room before it counts as lost
constexpr double kYoungMix = 20;  // pods
constexpr double kLeastDoubt = 0.005;
constexpr double kStrandingWeight = 0.3;
constexpr double kUnmetWeight = 0.2;
constexpr double kHighestModelPrice = 2;
constexpr double kTogethernessWeight = 0.03;
constexpr double kHighestTogethernessPrice = 8;

double asked_share(const RequestMix::Sample& request) {
  return static_cast<double>(request.count) * request.share;
}

// What one model has free.
struct Supply {
  double share = 0;
  Resources largest_node;
  std::map<int, int> nodes_by_free_gpus;

  // The part that pods of `count` whole GPUs could take.
  double in_sets_of(int count) const {
    double sum = 0;
    for (const auto& [free_gpus, nodes] : nodes_by_free_gpus) {
      sum += static_cast<double>(free_gpus - free_gpus % count) * nodes * kWholeGpu;
    }
    return sum;
  }
};

std::vector<Supply> count_supply(const Ledger& ledger) {
  std::vector<Supply> supply(ledger.models().size());
  for (const Node& node : ledger.nodes()) {
    const NodeSummary& summary = node.summary();
    if (!summary.open) continue;
    if (summary.free_gpus > 1) {
      Supply& sets = supply[summary.model];
      ++sets.nodes_by_free_gpus[summary.free_gpus];
      sets.largest_node = {std::max(sets.largest_node.cpu_milli, node.free_host().cpu_milli),
                           std::max(sets.largest_node.memory_bytes, node.free_host().memory_bytes)};
    }
    if (summary.complete) {
      supply[summary.model].share += summary.free_share;
      continue;
    }
    for (const Device& gpu : node.gpus())
      supply[gpu.model].share += gpu.healthy ? gpu.room.share : 0;
  }
  return supply;
}

// 0 if no size is known.
std::int64_t mean_gpu_bytes(const Ledger& ledger) {
  std::int64_t sum = 0;
  std::int64_t sized = 0;
  for (const Node& node : ledger.nodes()) {
    sum += node.summary().gpu_bytes;
    sized += node.summary().gpu_bytes > 0 ? 1 : 0;
  }
  return sized == 0 ? 0 : sum / sized;
}

}  // namespace

Forecast::Forecast(const RequestMix& mix, const Ledger& ledger) : large_pods_(mix, ledger) {
  static std::atomic<std::uint32_t> made = 0;
  serial_ = ++made;
  const double youth = kYoungMix / (kYoungMix + static_cast<double>(mix.seen()));
  doubt_ = static_cast<float>(kLeastDoubt + youth * youth);
  expect_remainders(mix, mean_gpu_bytes(ledger));
  expect_stranding(mix);
  set_prices(mix, ledger);
}

// From the small end up: a room either gets a pod that fits and becomes a smaller room, or is lost.
void Forecast::expect_remainders(const RequestMix& mix, std::int64_t gpu_bytes) {
  std::array<double, kWholeGpu> weight_of_size{};
  double total = 0;
  mix.each([&](const RequestMix::Sample& request, double weight) {
    const std::int64_t by_memory = gpu_bytes > 0 ? request.memory_bytes * kWholeGpu / gpu_bytes : 0;
    const auto size = std::max<std::int64_t>({request.share, request.memory_part, by_memory});
    if (size == 0 || size >= kWholeGpu) return;
    weight_of_size[size] += weight;
    total += weight;
  });

  std::array<double, kWholeGpu + 1> remainders{};
  std::vector<int> sizes;
  double fitting = 0;
  double filled = 0;  // the chance that a pod comes for the room
  for (int room = 0; room <= kWholeGpu; ++room) {
    if (room < kWholeGpu && weight_of_size[room] > 0) {
      sizes.push_back(room);
      fitting += weight_of_size[room];
      filled = 1 - std::pow(std::max(0.0, 1 - fitting / total), kChances);
    }
    double left = 0;
    for (const int size : sizes) left += weight_of_size[size] * remainders[room - size];
    remainders[room] = sizes.empty() ? room : (1 - filled) * room + filled * left / fitting;
    filled_[room] = static_cast<int>(std::lround((room - remainders[room]) * kFine));
  }
}

void Forecast::expect_stranding(const RequestMix& mix) {
  Curve::Needs cpu_per_share;
  Curve::Needs memory_per_share;
  Curve::Needs cpu;
  Curve::Needs memory;
  double pods = 0;
  double shares = 0;
  mix.each([&](const RequestMix::Sample& request, double weight) {
    const auto share = static_cast<float>(asked_share(request));
    if (share == 0) return;
    const auto cpu_milli = static_cast<float>(request.cpu_milli);
    const auto bytes = static_cast<float>(request.host_bytes);
    cpu_per_share.add(cpu_milli / share, weight * share);
    memory_per_share.add(bytes / share, weight * share);
    cpu.add(cpu_milli, weight);
    memory.add(bytes, weight);
    pods += weight;
    shares += weight * share;
  });
  if (pods == 0) return;
  cpu_missing_ = cpu_per_share.missing(kStrandingWeight / shares);
  memory_missing_ = memory_per_share.missing(kStrandingWeight / shares);
  cpu_unmet_ = cpu.unmet(kUnmetWeight / pods);
  memory_unmet_ = memory.unmet(kUnmetWeight / pods);
}

// Pressure is a kind of pod's part of all demand, over the part of all supply that it can use. Its
// square is the price, which is slight until that supply would run out before the rest.
void Forecast::set_prices(const RequestMix& mix, const Ledger& ledger) {
  const std::vector<Supply> supply = count_supply(ledger);
  // By the models that a pod can use. A large pod cannot use one whose nodes are all too small.
  std::map<std::vector<ModelId>, double> model_demand;
  std::map<std::pair<std::vector<ModelId>, int>, double> set_demand;
  double total_demand = 0;
  std::vector<ModelId> usable;
  mix.each([&](const RequestMix::Sample& request, double weight) {
    const double asked = weight * asked_share(request);
    const auto& names = request.models;
    total_demand += asked;
    const bool whole_set = request.count > 1 && request.share == kWholeGpu;
    if (asked == 0 || (!whole_set && names.empty())) return;
    usable.clear();
    for (ModelId model = 0; model < supply.size(); ++model) {
      if (allows_model(names, ledger.models()[model])) usable.push_back(model);
    }
    if (!names.empty()) model_demand[usable] += asked;
    if (!whole_set) return;
    std::erase_if(usable, [&](ModelId model) {
      const Resources& most = supply[model].largest_node;
      return most.cpu_milli < request.cpu_milli || most.memory_bytes < request.host_bytes;
    });
    set_demand[{usable, request.count}] += asked;
  });

  double total_supply = 0;
  for (const Supply& each : supply) total_supply += each.share;
  std::vector<double> model_pressure(supply.size());
  for (const auto& [models, asked] : model_demand) {
    double free = 1;
    for (const ModelId model : models) free += supply[model].share;
    for (const ModelId model : models)
      model_pressure[model] += asked / total_demand * total_supply / free;
  }
  std::vector<std::map<int, double>> set_pressure(supply.size());
  for (const auto& [kind, asked] : set_demand) {
    const auto& [models, count] = kind;
    double free = 1;
    for (const ModelId model : models) free += supply[model].in_sets_of(count);
    for (const ModelId model : models)
      set_pressure[model][count] += asked / total_demand * total_supply / free;
  }

  models_.resize(supply.size());
  for (ModelId model = 0; model < supply.size(); ++model) {
    const double pressure = model_pressure[model];
    models_[model].price = static_cast<float>(std::min(kHighestModelPrice, pressure * pressure));
    for (const auto& [count, on_sets] : set_pressure[model]) {
      const double price =
          kTogethernessWeight * std::min(kHighestTogethernessPrice, on_sets * on_sets);
      for (int free_gpus = count; free_gpus <= kMostGpusPerNode; ++free_gpus) {
        models_[model].togetherness[free_gpus] +=
            static_cast<float>(price * (free_gpus - free_gpus % count) * kWholeGpu);
      }
    }
  }
}

}  // namespace cellshare
