#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/settings.hpp"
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

// A quota with what has been booked under it.
class Allowance {
 public:
  // Why more cannot be booked: the models' own limits apply to their parts, and the total to all.
  // `host` is what the pod asks of its node.
  std::optional<Reason> obstacle(std::span<const std::pair<ModelId, Charge>> asked,
                                 const Resources& host) const;

 private:
  friend class QuotaBook;

  struct Account {
    GpuLimit limit;
    Charge used;

    std::optional<Reason> obstacle(const Charge& asked) const;
  };

  Account total_;
  std::int64_t capped_ = 0;  // what counts under the namespace's ResourceQuota
  std::map<ModelId, Account> models_;
};

// What the namespaces with a quota have booked.
class QuotaBook {
 public:
  // With nothing booked. `model_id` gives a model key's number.
  template <typename ModelIdOf>
  void reset(const Quotas& quotas, ModelIdOf model_id) {
    allowances_.clear();
    for (const auto& [ns, quota] : quotas) {
      Allowance& allowance = allowances_[ns];
      allowance.total_.limit = quota.total;
      for (const auto& [model, limit] : quota.models) allowance.models_[model_id(model)] = {limit};
    }
  }

  // Null for a namespace without a quota.
  const Allowance* find(std::string_view ns) const;
  // `sign` is 1 to add all of the node's bookings, and -1 to take them away before they change.
  void count(const Node& node, int sign);

 private:
  std::map<std::string, Allowance, std::less<>> allowances_;
};

}  // namespace cellshare
