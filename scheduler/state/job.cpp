#include "scheduler/state/job.hpp"

#include <numeric>

namespace cellshare {

int Job::count(Phase first, Phase last) const {
  return std::accumulate(phases.begin() + static_cast<int>(first),
                         phases.begin() + static_cast<int>(last) + 1, 0);
}

// Pods of an earlier run under the same name have another controller, or none.
int Job::present() const {
  int sum = count(Phase::kBinding, Phase::kVictim);
  if (succeeded == 0) return sum;
  for (const auto& [uid, pods] : controllers)
    sum += !uid.empty() && pods.live > 0 ? pods.succeeded : 0;
  return sum;
}

Bookings Job::in(Phase first, Phase last) const {
  Bookings found;
  if (count(first, last) == 0) return found;
  for (const auto& [uid, booking] : bookings) {
    if (booking->phase >= first && booking->phase <= last) found.push_back(booking);
  }
  return found;
}

}  // namespace cellshare
