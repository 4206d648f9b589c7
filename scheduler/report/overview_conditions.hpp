#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "scheduler/state/job.hpp"

// The states that the overview counts, and that its nodes can be sought by.
namespace cellshare {

enum class Condition : std::uint8_t {
  kWaiting,     // pods
  kFailed,      // GPUs
  kHot,         // GPUs
  kIdle,        // GPUs
  kShort,       // gangs
  kUnder,       // teams
  kOver,        // teams
  kClosed,      // nodes
  kCordoned,    // nodes
  kTainted,     // nodes, by a taint that keeps pods off
  kRestricted,  // offered GPUs on either of those two
  kUnoffered,   // GPUs
  kBooked,      // GPUs
};

inline constexpr auto kConditionNames = std::to_array<std::pair<Condition, std::string_view>>({
    {Condition::kWaiting, "waiting"},
    {Condition::kFailed, "failed"},
    {Condition::kHot, "hot"},
    {Condition::kIdle, "idle"},
    {Condition::kShort, "short"},
    {Condition::kUnder, "under"},
    {Condition::kOver, "over"},
    {Condition::kClosed, "closed"},
    {Condition::kCordoned, "cordoned"},
    {Condition::kTainted, "tainted"},
    {Condition::kRestricted, "restricted"},
    {Condition::kUnoffered, "unoffered"},
    {Condition::kBooked, "booked"},
});

template <typename Value>
class ByCondition {
 public:
  Value& operator[](Condition condition) { return values_[static_cast<int>(condition)]; }
  const Value& operator[](Condition condition) const {
    return values_[static_cast<int>(condition)];
  }

 private:
  std::array<Value, kConditionNames.size()> values_{};
};

std::string_view condition_name(Condition condition);
std::string list_condition_names();
std::optional<Condition> condition_named(std::string_view name);
// For a search: also in capitals, by another word, or with its noun, as in "Hot GPUs".
std::optional<Condition> condition_meant(std::string_view typed);

// The conditions of nodes and GPUs. The others are 0.
ByCondition<int> count_conditions(const Node& node, Time idle_before);

// Booked and measured, with next to no use, and with no pod that was bound after that time.
GpuMask idle_gpus(const Node& node, Time idle_before);

bool is_short_gang(const Job& job);

// A bound pod with a GPU that has failed, or has left its node.
struct StrandedPod {
  PodRef pod;
  std::string text;
};
std::vector<StrandedPod> stranded_pods(const Node& node);

// As kubectl does: "key=value:NoSchedule".
std::string spell_taint(const Taint& taint);
// Without the one that only repeats a cordon.
std::vector<std::string> spell_taints(const NodeSpec& node);

}  // namespace cellshare
