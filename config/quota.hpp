#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>

namespace cellshare {

// GPU share in thousandths, and GPU memory in bytes.
struct GpuLimit {
  static constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

  std::int64_t share = kUnlimited;
  std::int64_t bytes = kUnlimited;
  // A ResourceQuota's, which counts a pod's memory as a part of its GPU whatever `bytes` is.
  std::int64_t weight = kUnlimited;
  std::string resource_quota;

  bool is_stated() const { return share != kUnlimited || bytes != kUnlimited; }
};

// What one namespace or team may book, or is promised.
struct Quota {
  GpuLimit total;
  std::map<std::string, GpuLimit> models;  // by model key

  bool is_stated() const { return total.is_stated() || !models.empty(); }
};

using Quotas = std::map<std::string, Quota, std::less<>>;  // by namespace

}  // namespace cellshare
