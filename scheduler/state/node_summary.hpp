#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "scheduler/model/device.hpp"

namespace cellshare {

// A node's healthy GPUs in brief. Filter reads this for every node, and the GPUs themselves only
// where it leaves the node a chance of being the best.
struct NodeSummary {
  static constexpr int kMostOffers = 8;

  bool discouraged = false;  // by a PreferNoSchedule taint
  bool kept = false;         // has room kept that kube-scheduler does not know of
  bool members = false;      // of a gang, placed by us
  bool open = false;         // takes GPU pods
  bool complete = false;     // whole GPUs of one model and size, and `offers` has them all
  std::uint8_t offer_count = 0;
  std::uint8_t quietest = 0;  // a bit for each offer that a GPU of the lowest load has
  std::int16_t gpus = 0;
  std::int16_t healthy_gpus = 0;
  std::int16_t tenants = 0;  // pods with GPUs, or with much of its CPU or memory
  ModelId model = 0;         // of the first GPU
  int free_share = 0;
  int largest_share = 0;
  int free_gpus = 0;
  float free_cpu = 0;
  float free_memory = 0;
  float all_cpu = 0;
  float all_memory = 0;
  std::int64_t gpu_bytes = 0;

  // Each the best that any GPU has.
  int heat = 0;
  int model_priority = 0;
  int load = 0;
  int free_links = 0;  // these two over wholly free GPUs
  int free_direct_links = 0;

  std::array<Room, kMostOffers> offers{};  // the distinct rooms

  // Forecast::entry as the node stands, kept for as long as that forecast is in use.
  mutable std::uint32_t forecast = 0;
  mutable float entry = 0;

  void sum_up(std::span<const Device> all);
};

}  // namespace cellshare
