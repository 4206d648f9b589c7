#pragma once

#include <vector>

#include "scheduler/placement/packing/request_mix.hpp"
#include "scheduler/state/ledger.hpp"

namespace cellshare {

// Where pods come and go, one of several GPUs waits until a node that can hold it empties. This
// prices the harm that any other pod does to that by going to such a node.
class LargePods {
 public:
  LargePods() = default;
  LargePods(const RequestMix& mix, const Ledger& ledger);

  // In thousandths of a GPU. Each pod that is there already makes it less likely to empty anyway.
  float intrusion(const NodeSummary& node) const;

 private:
  struct Shape {
    int count = 0;
    float cpu = 0;
    float memory = 0;
    std::vector<bool> models;  // by ModelId
    double worth = 0;          // of one place that can hold it

    bool suits(const NodeSummary& node) const;
  };

  std::vector<Shape> shapes_;
};

}  // namespace cellshare
