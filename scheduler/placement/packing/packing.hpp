#pragma once

#include <cstdint>

#include "scheduler/placement/packing/forecast.hpp"

namespace cellshare {

// The packing term of one request's score: a part for the node, plus a part for each GPU taken.
// Lower is better.
class Packing {
 public:
  Packing(Policy policy, const Forecast& forecast, const Request& request)
      : policy_(policy),
        forecast_(forecast),
        per_free_share_(policy == Policy::kFragmentation ? scaled(forecast.doubt())
                        : policy == Policy::kBinpack     ? kStep * kStep
                                                         : -kStep * kStep),
        wants_gpus_(request.wants_gpus()),
        share_(static_cast<float>(request.total_share())),
        cpu_(static_cast<float>(request.host.cpu_milli)),
        memory_(static_cast<float>(request.host.memory_bytes)) {}

  // What a demand takes of a GPU of this size, rounded down as the GPU's own room is.
  static Room need(const Demand& demand, std::int64_t gpu_bytes) {
    const bool stated = demand.memory_bytes > 0 && gpu_bytes > 0;
    const std::int64_t memory = stated ? demand.memory_bytes * kWholeGpu / gpu_bytes
                                : demand.memory_part > 0 ? demand.memory_part
                                                         : demand.share;
    return {static_cast<std::int16_t>(demand.share),
            static_cast<std::int16_t>(std::min<std::int64_t>(memory, kWholeGpu + 1))};
  }

  std::int64_t on_node(const NodeSummary& node) const {
    if (policy_ != Policy::kFragmentation) {
      const std::int64_t free =
          wants_gpus_ ? node.free_share : static_cast<std::int64_t>(node.free_cpu);
      return policy_ == Policy::kBinpack ? free : -free;
    }
    const float after = forecast_.stranded(static_cast<float>(node.free_share) - share_,
                                           node.free_cpu - cpu_, node.free_memory - memory_);
    // The last term sends ties to the fuller node.
    return scaled(after + forecast_.entry(node)) + node.free_share;
  }

  // Whether on_node is surely above `most`: it is lowest when nothing stays stranded.
  bool node_costs_over(const NodeSummary& node, std::int64_t most) const {
    return policy_ == Policy::kFragmentation &&
           scaled(forecast_.entry(node)) - Forecast::kFine > most;
  }

  // The growth of the GPU's remainder, and a preference for the fuller GPU.
  std::int64_t on_room(Room room, Room taken) const {
    const std::int64_t growth =
        forecast_.filled(room.share, room.memory) -
        forecast_.filled(room.share - taken.share, room.memory - taken.memory) -
        taken.share * Forecast::kFine;
    const bool by_memory = policy_ == Policy::kBinpack && taken.share == 0;
    return (policy_ == Policy::kFragmentation ? growth : 0) +
           per_free_share_ * (by_memory ? room.memory : room.share);
  }

  std::int64_t on_model(ModelId model, int share) const {
    return policy_ == Policy::kFragmentation
               ? scaled(forecast_.price(model) * static_cast<float>(share))
               : 0;
  }

  std::int64_t on_gpu(const Device& gpu, const Demand& demand) const {
    return on_room(gpu.room, need(demand, gpu.memory_bytes)) + on_model(gpu.model, demand.share);
  }

  // For taking so many wholly free GPUs. One alone also severs its NVLinks to the other free ones.
  std::int64_t on_opening(const NodeSummary& node, int opened, int severed_direct) const {
    if (policy_ != Policy::kFragmentation)
      return std::min<std::int64_t>(severed_direct, kStep - 1) * kStep;
    const auto severed = static_cast<float>(severed_direct);
    return scaled(forecast_.togetherness(node.model, node.free_gpus) -
                  forecast_.togetherness(node.model, std::max(0, node.free_gpus - opened)) +
                  kSevering * severed / (severed + kStrongLinks));
  }

 private:
  static constexpr std::int64_t kStep = 1'000'000;
  // The most that severed NVLinks cost, in thousandths of a GPU, and the links that cost half that.
  static constexpr float kSevering = 30;
  static constexpr float kStrongLinks = 300;

  static std::int64_t scaled(float thousandths) {
    return static_cast<std::int64_t>(thousandths * Forecast::kFine);
  }

  Policy policy_;
  const Forecast& forecast_;
  std::int64_t per_free_share_;
  bool wants_gpus_;
  float share_;
  float cpu_;
  float memory_;
};

}  // namespace cellshare
