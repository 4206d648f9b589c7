#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/model/request.hpp"

// The node and pod lists of a trace, in the columns of Alibaba's 2023 GPU trace.
namespace cellshare::sim {

inline constexpr std::size_t kTraceLimitMib = 128;
inline constexpr std::size_t kMostTraceNodes = 100'000;
inline constexpr std::int64_t kMostTraceGpus = 250'000;
inline constexpr std::size_t kMostTracePods = 1'000'000;

struct TraceNode {
  std::string name;
  Resources host;
  int gpus = 0;
  std::string model;
  std::int64_t gpu_bytes = 0;  // of each GPU; 0 if unknown
};

struct TracePod {
  std::string name;
  Request request;
  std::string models;  // as the file spells them
  std::int64_t created = 0;
  std::optional<std::int64_t> deleted;  // absent for a pod that never leaves
  std::string ns = "default";
  int priority = 0;  // Kubernetes' own
  std::string gang;  // all pods of this name in the namespace start together
  bool movable = false;

  int gpu_milli() const { return request.total_share(); }
};

// A trace's pod has at most one; its count is 0 without.
inline const Demand& demand_of(const Request& request) {
  static const Demand kNone{.count = 0};
  return request.wants_gpus() ? request.demands.front() : kNone;
}

enum class Times { kIgnored, kUsed };

// `file` is for messages. Both throw InputError.
std::vector<TraceNode> read_nodes(std::string_view text, const std::string& file);
std::vector<TracePod> read_pods(std::string_view text, const std::string& file, Times times);

// What read_pods accepts.
std::string write_pods(std::span<const TracePod> pods, Times times);

std::int64_t capacity_milli(std::span<const TraceNode> nodes);

}  // namespace cellshare::sim
