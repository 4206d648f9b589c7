#include "scheduler/sim/tally.hpp"

#include <algorithm>
#include <numeric>

namespace cellshare::sim {

std::optional<double> Tally::mean_wait() const {
  if (waits.empty()) return std::nullopt;
  return std::reduce(waits.begin(), waits.end(), 0.0) / static_cast<double>(waits.size());
}

std::map<std::string, Tally> tally(const Comparison& comparison, const Outcome& outcome,
                                   const GroupOf& group_of) {
  struct Course {
    Tally* tally = nullptr;
    std::int64_t waits_since = 0;
    std::optional<std::int64_t> waited;
  };
  std::map<std::string, Tally> tallies;
  std::vector<Course> pods;
  pods.reserve(comparison.pods.size());
  for (const TracePod& pod : comparison.pods)
    ++pods.emplace_back(Course{&tallies[group_of(pod)], pod.created}).tally->pods;
  const std::int64_t last_arrival = comparison.pods.back().created;
  for (const Run& run : outcome.runs) {
    Course& pod = pods[run.pod];
    pod.waited = pod.waited.value_or(0) + run.start - pod.waits_since;
    pod.waits_since = run.end.value_or(last_arrival);
    if (run.evicted)
      ++(run.evicted == effect::Motive::kMove ? pod.tally->moved : pod.tally->evicted);
    const auto counted_time =
        std::max<std::int64_t>(0, std::min(pod.waits_since, last_arrival) - run.start);
    pod.tally->gpu_seconds +=
        static_cast<double>(counted_time * comparison.pods[run.pod].gpu_milli()) / kWholeGpu;
  }
  for (const Course& pod : pods) {
    if (pod.waited) pod.tally->waits.push_back(*pod.waited);
  }
  for (auto& [name, each] : tallies) std::ranges::sort(each.waits);
  return tallies;
}

}  // namespace cellshare::sim
