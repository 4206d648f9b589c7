#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "scheduler/placement/packing/curve.hpp"
#include "scheduler/placement/packing/large_pods.hpp"
#include "scheduler/placement/packing/request_mix.hpp"
#include "scheduler/state/ledger.hpp"

namespace cellshare {

// What the coming pods are expected to make of free capacity. Every figure is in thousandths of a
// GPU, and is a table look-up, so that filter can ask about thousands of nodes.
class Forecast {
 public:
  // Steps in a thousandth, for figures that are kept as integers.
  static constexpr int kFine = 10'000;

  Forecast() = default;
  Forecast(const RequestMix& mix, const Ledger& ledger);

  // How much of a GPU's room fractional pods will fill, times kFine. The rest is its remainder.
  int filled(int share, int memory) const { return filled_[std::max(0, std::min(share, memory))]; }

  // The part of a node's free share that its CPU or memory will run out before.
  float stranded(float share, float cpu, float memory) const {
    if (share <= 0) return 0;
    const float per_share = 1 / share;
    return share * (std::max(cpu_missing_(cpu * per_share), memory_missing_(memory * per_share)) +
                    std::max(cpu_unmet_(cpu), memory_unmet_(memory)));
  }

  // What a pod that goes to the node costs, but for what is stranded there afterwards.
  float entry(const NodeSummary& node) const {
    if (node.forecast != serial_) {
      node.entry = large_pods_.intrusion(node) -
                   stranded(static_cast<float>(node.free_share), node.free_cpu, node.free_memory);
      node.forecast = serial_;
    }
    return node.entry;
  }

  // For each thousandth taken of a model that other pods insist on.
  float price(ModelId model) const { return model < models_.size() ? models_[model].price : 0; }

  // What it is worth to multi-GPU pods that one node has this many whole GPUs free.
  float togetherness(ModelId model, int free_gpus) const {
    return model < models_.size() ? models_[model].togetherness[free_gpus] : 0;
  }

  // How far to prefer the fuller GPU instead: from 1 with no pods to go by, to nearly 0.
  float doubt() const { return doubt_; }

 private:
  struct ModelValues {
    float price = 0;
    std::array<float, kMostGpusPerNode + 1> togetherness{};
  };

  void expect_remainders(const RequestMix& mix, std::int64_t gpu_bytes);
  void expect_stranding(const RequestMix& mix);
  void set_prices(const RequestMix& mix, const Ledger& ledger);

  std::uint32_t serial_ = 0;
  std::array<int, kWholeGpu + 1> filled_{};
  float doubt_ = 1;
  Curve cpu_missing_;
  Curve memory_missing_;
  Curve cpu_unmet_;
  Curve memory_unmet_;
  std::vector<ModelValues> models_;
  LargePods large_pods_;
};

}  // namespace cellshare
