#include "scheduler/sim/arrivals.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/error.hpp"
#include "scheduler/sim/random.hpp"

namespace cellshare::sim {

std::vector<TracePod> draw_arrivals(std::span<const TracePod> pods, std::int64_t demand_milli,
                                    std::uint64_t seed) {
  if (std::ranges::none_of(pods, &TracePod::gpu_milli)) {
    reject("no pod asks for GPU share, so no number of them reaches a load; leave out --load");
  }
  if (std::ranges::any_of(pods, [](const TracePod& pod) { return !pod.gang.empty(); }))
    reject("--load shuffles and copies pods, which would break their gangs; leave it out");
  Random random(seed);
  std::vector<TracePod> arrivals(pods.begin(), pods.end());
  random.shuffle(arrivals);

  std::unordered_set<std::string_view> original_names;
  for (const TracePod& pod : pods) original_names.insert(pod.name);
  int copies = 0;
  const auto random_copy = [&] {
    const TracePod& original = pods[random.below(pods.size())];
    TracePod copy = original;
    while (original_names.contains(copy.name)) {
      copy.name = fmt::format("{}-copy-{}", original.name, ++copies);
    }
    return copy;
  };

  std::size_t count = 0;
  for (std::int64_t asked = 0; asked < demand_milli; asked += arrivals[count++].gpu_milli()) {
    if (count == kMostTracePods) {
      reject("that load takes more than the limit of {} pods; lower --load", kMostTracePods);
    }
    if (count == arrivals.size()) arrivals.push_back(random_copy());
  }
  arrivals.resize(count);
  return arrivals;
}

}  // namespace cellshare::sim
