#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/model/device.hpp"
#include "scheduler/model/score.hpp"

namespace cellshare {

using NodeId = std::uint32_t;
using NodeSet = std::vector<NodeId>;

// Where one pod goes.
struct Placement {
  NodeId node = 0;
  std::vector<GpuMask> gpus;  // for each of its demands
  Score score;

  GpuMask all_gpus() const {
    GpuMask all;
    for (const GpuMask& each : gpus) all |= each;
    return all;
  }
};

}  // namespace cellshare
