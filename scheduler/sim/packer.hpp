#pragma once

#include <memory>

#include "scheduler/sim/trace.hpp"

namespace cellshare::sim {

struct Spot {
  std::size_t node = 0;  // its position in the node list
  std::vector<int> gpus;
  std::int64_t start = 0;  // with departures, in the trace's seconds
};

// A baseline, with a cluster of its own to fill.
class Packer {
 public:
  virtual ~Packer() = default;

  // Books the pod if it fits anywhere. A pod that did not may be offered again.
  virtual std::optional<Spot> place(const TracePod& pod) = 0;
  virtual void remove(const TracePod& pod, const Spot& spot) = 0;
};

std::unique_ptr<Packer> make_best_fit(std::span<const TraceNode> nodes);
std::unique_ptr<Packer> make_fgd(std::span<const TraceNode> nodes,
                                 std::span<const TracePod> workload);

}  // namespace cellshare::sim
