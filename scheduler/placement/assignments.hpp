#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "scheduler/placement/fit.hpp"

namespace cellshare {

// The GPUs of each of a request's demands.
using Assignment = std::vector<GpuMask>;

// Orders the GPUs that take one demand, given those of the demands so far: the best come first.
using Preference =
    std::function<void(std::size_t demand, const Assignment& so_far, std::vector<int>& positions)>;

// Offers the ways that the request fits on the node's GPUs until one is accepted, leaving out those
// that differ only by swapping equal GPUs. It does a bounded amount of work.
bool each_assignment(const Fit& fit, const Node& node, const Preference& prefer,
                     const std::function<bool(const Assignment&)>& accept);

std::optional<Assignment> first_assignment(const Fit& fit, const Node& node,
                                           const Preference& prefer = {});

}  // namespace cellshare
