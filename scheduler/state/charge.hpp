#pragma once

#include <cstdint>

#include "scheduler/state/node.hpp"

namespace cellshare {

// What some GPU bookings count for under a quota.
struct Charge {
  std::int64_t share = 0;
  std::int64_t bytes = 0;
  std::int64_t weight = 0;  // on each GPU the larger of the share and the part of its memory
  std::int64_t gpus = 0;

  // On a device that is this part of its card.
  static Charge of(Booked booked, std::int64_t gpu_bytes, int part = kWholeGpu);
  void add(const Charge& more, int times = 1);
};

// What one grant of a pod on the node counts for. A GPU that a namespace closes to others counts
// whole, and once: not at all if one of the `counted` pods has closed it.
Charge charge_of(const Grant& grant, const Booking& pod, const Node& node,
                 std::span<const Booking* const> counted);

}  // namespace cellshare
