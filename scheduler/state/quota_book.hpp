#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "scheduler/state/team_book.hpp"

namespace cellshare {

// A namespace's quota or a team's limit, with what has been booked under it.
class Allowance {
 public:
  // Why more cannot be booked: the models' own limits apply to their parts, and the total to all.
  // `host` is what the pod asks of its node. The allowances above this one must hold it too.
  std::optional<Reason> obstacle(std::span<const std::pair<ModelId, Charge>> asked,
                                 const Resources& host) const;

  // The namespace, or "team NAME".
  const std::string& holder() const { return holder_; }
  // The next limit up the tree of teams; null if there is none.
  const Allowance* above() const { return above_; }
  bool is_within(const Allowance* other) const {
    return this == other || (above_ != nullptr && above_->is_within(other));
  }

 private:
  friend class QuotaBook;

  struct Account {
    GpuLimit limit;
    Charge used;

    std::optional<Reason> obstacle(const Charge& asked) const;
  };

  std::optional<Reason> own_obstacle(std::span<const std::pair<ModelId, Charge>> asked,
                                     const Resources& host) const;
  void add(const Grant& grant, const Charge& charge, int sign);

  std::string holder_;
  std::string team_;  // empty for a namespace's
  Allowance* above_ = nullptr;
  Account total_;
  std::int64_t capped_ = 0;  // what counts under the namespace's ResourceQuota
  std::map<ModelId, Account> models_;
};

// What the namespaces with a quota, and the teams with a limit, have booked.
class QuotaBook {
 public:
  explicit QuotaBook(const TeamBook& teams) : teams_(teams) {}

  // With nothing booked. The limits are those of the teams as they are now.
  void reset(const Quotas& quotas, const ModelIdOf& model_id);

  // The narrowest that applies to the namespace; null if none does.
  const Allowance* find(std::string_view ns) const;
  bool applies(const Allowance* allowance, std::string_view ns) const {
    const Allowance* own = find(ns);
    return own != nullptr && own->is_within(allowance);
  }

  // `sign` is 1 to add all of the node's bookings, and -1 to take them away before they change.
  void count(const Node& node, int sign);

 private:
  // Of the team, or of the nearest above it that has one.
  Allowance* limit_over(const Team* team) const;
  Allowance* narrowest(std::string_view ns) const;

  const TeamBook& teams_;
  std::map<std::string, std::unique_ptr<Allowance>, std::less<>> quotas_;
  std::map<const Team*, std::unique_ptr<Allowance>> limits_;
};

}  // namespace cellshare
