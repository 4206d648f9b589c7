#pragma once

#include <span>

#include "scheduler/placement/seating.hpp"

namespace cellshare {

// Tries every way to seat a small unit in free room, where seating its members one by one has
// failed. It spends `steps`, and gives up when they run out.
bool seat_tightly(Seating& seating, std::span<const std::size_t> order,
                  const std::function<std::span<const NodeId>(std::size_t member)>& nodes_for,
                  int& steps);

}  // namespace cellshare
