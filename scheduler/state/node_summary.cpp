#include "scheduler/state/node_summary.hpp"

#include <algorithm>

namespace cellshare {

void NodeSummary::sum_up(std::span<const Device> all) {
  gpus = static_cast<std::int16_t>(all.size());
  for (const Device& gpu : all) {
    if (!gpu.healthy) continue;
    if (++healthy_gpus == 1) {
      complete = true;
      model = gpu.model;
      gpu_bytes = gpu.memory_bytes;
      heat = gpu.heat;
      model_priority = gpu.model_priority;
      load = gpu.load;
    }
    complete = complete && !gpu.instance && gpu.model == model && gpu.memory_bytes == gpu_bytes;
    free_share += std::max(0, gpu.free_share());
    largest_share = std::max<int>(largest_share, gpu.room.share);
    heat = std::min(heat, gpu.heat);
    model_priority = std::max(model_priority, gpu.model_priority);
    if (gpu.load < load) quietest = 0;
    load = std::min(load, gpu.load);
    if (gpu.wholly_free()) {
      const bool only = ++free_gpus == 1;
      free_links = only ? gpu.free_links : std::min(free_links, gpu.free_links);
      free_direct_links =
          only ? gpu.free_direct_links : std::min(free_direct_links, gpu.free_direct_links);
    }
    const auto known = std::span(offers).first(offer_count);
    const auto offer = std::ranges::find(known, gpu.room) - known.begin();
    if (offer == kMostOffers) {
      complete = false;
      continue;
    }
    if (offer == offer_count) offers[offer_count++] = gpu.room;
    if (gpu.load == load) quietest |= 1 << offer;
  }
}

}  // namespace cellshare
