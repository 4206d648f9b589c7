#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "config/teams.hpp"

namespace cellshare {

// How the packing term ranks the places that fit.
enum class Policy : std::uint8_t {
  kFragmentation,  // least GPU share expected to go to waste
  kBinpack,        // the fullest GPU, then the fullest node
  kSpread,         // the emptiest GPU, then the emptiest node
};

inline constexpr std::array<std::string_view, 3> kPolicyNames{"fragmentation", "binpack", "spread"};

inline std::string_view policy_name(Policy policy) {
  return kPolicyNames[static_cast<int>(policy)];
}

inline std::optional<Policy> parse_policy(std::string_view text) {
  for (std::size_t number = 0; number < kPolicyNames.size(); ++number) {
    if (lower(trim(text)) == kPolicyNames[number]) return static_cast<Policy>(number);
  }
  return std::nullopt;
}

// Where one exporter's figures are in Prometheus. The first label that names something wins.
struct UsageSource {
  std::string name;
  std::string utilization;  // PromQL, from 0 to 100
  std::string memory;       // PromQL, in bytes
  std::vector<std::string> uuid_labels;
  std::vector<std::string> node_labels;
  std::vector<std::string> index_labels;

  bool operator==(const UsageSource&) const = default;
};

struct UsageSettings {
  std::chrono::milliseconds window = std::chrono::minutes(1);
  std::chrono::milliseconds stale_after = std::chrono::minutes(2);
  int hot_margin = 200;  // unexplained use, in milli, that is not yet hot
  std::int64_t foreign_memory_margin = kGiB;
  UsageSource custom;  // replaces the presets when it has a query

  bool operator==(const UsageSettings&) const = default;
};

struct Rules {
  Policy policy = Policy::kFragmentation;
  std::chrono::milliseconds gang_timeout = std::chrono::seconds(20);
  std::chrono::milliseconds reserve_after = std::chrono::minutes(1);
  int gate_after = 50;  // waiting pods; 0 for never
  bool evict_from_failed_gpus = false;
  std::chrono::milliseconds min_runtime = std::chrono::minutes(5);
  std::optional<std::chrono::milliseconds> evict_idle_after;
  Quotas quotas;
  Teams teams;
};

}  // namespace cellshare
