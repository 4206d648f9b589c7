#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cellshare {

// What kube-scheduler counts on a node.
struct Resources {
  // Above any machine, and low enough that a node's sums cannot overflow.
  static constexpr std::int64_t kMost = std::int64_t{1} << 48;

  std::int64_t cpu_milli = 0;
  std::int64_t memory_bytes = 0;
  std::int64_t pods = 0;
  std::vector<std::pair<std::string, std::int64_t>> others;

  // By Kubernetes' names, with CPU in thousandths.
  std::int64_t amount(std::string_view name) const;
  std::int64_t& operator[](std::string_view name);

  void add(const Resources& more, int sign = 1);
  void raise_to(const Resources& least);
  // The first of these that there is too little of. Asking for none is fine even past the limit.
  std::optional<std::string_view> lacking_in(const Resources& free) const;

  bool operator==(const Resources&) const = default;
};

}  // namespace cellshare
