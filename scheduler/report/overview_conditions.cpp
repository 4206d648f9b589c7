#include "scheduler/report/overview_conditions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"

namespace cellshare {
namespace {

// In thousandths. A GPU at rest can still read 1%.
constexpr int kMostIdleLoad = 10;

bool repeats_cordon(const NodeSpec& node, const Taint& taint) {
  return node.cordoned && taint.key == "node.kubernetes.io/unschedulable";
}

// A closed node's list of GPUs may be the thing that is wrong.
bool gpu_has_left(const Node& node, const Booking& pod, const Grant& grant) {
  return grant.position == Grant::kAbsent && is_bound(pod.phase) && !node.closed();
}

int count_gpus_that_left(const Node& node) {
  std::set<std::pair<std::string_view, int>> gone;
  for (const Booking* pod : node.bookings()) {
    for (const Grant& grant : pod->gpus) {
      if (gpu_has_left(node, *pod, grant))
        gone.emplace(grant.uuid, grant.uuid.empty() ? grant.index : 0);
    }
  }
  return static_cast<int>(gone.size());
}

}  // namespace

std::string_view condition_name(Condition condition) {
  return kConditionNames.at(static_cast<int>(condition)).second;
}

std::string list_condition_names() {
  std::string names;
  for (const auto& [condition, name] : kConditionNames)
    names.append(names.empty() ? "" : ", ").append(name);
  return names;
}

std::optional<Condition> condition_named(std::string_view name) {
  for (const auto& [condition, known] : kConditionNames) {
    if (known == name) return condition;
  }
  return std::nullopt;
}

std::optional<Condition> condition_meant(std::string_view typed) {
  static const std::set<std::string_view> nouns{"gpu",  "node", "pod",    "job",
                                                "gang", "team", "booking"};
  const std::string text = lower(typed);
  std::vector<std::string_view> words = tokens(text);
  if (words.size() == 2) {
    if (words[1].ends_with('s')) words[1].remove_suffix(1);
    if (nouns.contains(words[1])) words.pop_back();
  }
  if (words.size() != 1) return std::nullopt;
  const std::string_view word = words.front();
  if (word == "pending") return Condition::kWaiting;
  if (word == "unhealthy") return Condition::kFailed;
  if (word == "borrowing") return Condition::kOver;
  if (word == "cordon") return Condition::kCordoned;
  if (word == "taint") return Condition::kTainted;
  return condition_named(word);
}

ByCondition<int> count_conditions(const Node& node, Time idle_before) {
  using enum Condition;
  const NodeSpec& spec = *node.spec();
  const bool tainted = std::ranges::any_of(spec.taints, [&](const Taint& taint) {
    return taint.effect != "PreferNoSchedule" && !repeats_cordon(spec, taint);
  });
  ByCondition<int> counts;
  counts[kClosed] = static_cast<int>(node.closed().has_value());
  counts[kCordoned] = static_cast<int>(spec.cordoned);
  counts[kTainted] = static_cast<int>(tainted);
  counts[kIdle] = static_cast<int>(idle_gpus(node, idle_before).count());
  counts[kFailed] = count_gpus_that_left(node);
  for (int position = 0; position < std::ssize(node.gpus()); ++position) {
    const Device& gpu = node.gpus()[position];
    const bool offered = gpu.healthy && !node.closed();
    counts[kFailed] += static_cast<int>(!spec.gpus[position].device.healthy);
    counts[kHot] += static_cast<int>(gpu.heat > 0);
    counts[kRestricted] += static_cast<int>(offered && (tainted || spec.cordoned));
    counts[kUnoffered] += static_cast<int>(!offered);
    counts[kBooked] += static_cast<int>(gpu.booked.sum.share > 0 || gpu.booked.shareless > 0);
  }
  return counts;
}

GpuMask idle_gpus(const Node& node, Time idle_before) {
  GpuMask quiet;
  GpuMask in_doubt;
  for (const Booking* pod : node.bookings()) {
    if (is_reservation(pod->phase)) continue;
    for (const Grant& grant : pod->gpus) {
      if (grant.position == Grant::kAbsent) continue;
      // The load counts a pod that is too new to show in the measurement.
      const Device& gpu = node.gpus()[grant.position];
      const bool rests = gpu.healthy && node.live_use(grant.position).sample().utilization &&
                         gpu.load <= kMostIdleLoad && is_bound(pod->phase) &&
                         pod->started < idle_before;
      (rests ? quiet : in_doubt).set(grant.position);
    }
  }
  return quiet & ~in_doubt;
}

bool is_short_gang(const Job& job) {
  if (job.started) return job.is_short();
  return !job.launching && job.running() > 0 && job.present() < job.minimum;
}

std::vector<StrandedPod> stranded_pods(const Node& node) {
  std::vector<StrandedPod> pods;
  for (const Booking* pod : node.bookings()) {
    if (!is_bound(pod->phase)) continue;
    for (const Grant& grant : pod->gpus) {
      if (gpu_has_left(node, *pod, grant)) {
        pods.push_back({pod->ref(), "a GPU that it was given has left the node"});
        break;
      }
      if (grant.position == Grant::kAbsent) continue;
      const GpuSpec& gpu = node.spec()->gpus[grant.position];
      if (gpu.device.healthy) continue;
      pods.push_back({pod->ref(), fmt::format("GPU {} has failed under it", gpu.number())});
      break;
    }
  }
  std::ranges::sort(pods, {},
                    [](const StrandedPod& each) { return std::tie(each.pod.ns, each.pod.name); });
  return pods;
}

std::string spell_taint(const Taint& taint) {
  return fmt::format("{}{}{}:{}", taint.key, taint.value.empty() ? "" : "=", taint.value,
                     taint.effect);
}

std::vector<std::string> spell_taints(const NodeSpec& node) {
  std::vector<std::string> taints;
  for (const Taint& taint : node.taints) {
    if (!repeats_cordon(node, taint)) taints.push_back(spell_taint(taint));
  }
  return taints;
}

}  // namespace cellshare
