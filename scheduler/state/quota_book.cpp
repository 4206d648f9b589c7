#include "scheduler/state/quota_book.hpp"

#include <algorithm>

namespace cellshare {
namespace {

// A ResourceQuota counts the vendor's form as Kubernetes does, whoever serves the node.
std::int64_t capped_part(const Resources& host, std::int64_t weight) {
  return has_vendor_resource(host) ? kWholeGpu * host.amount(kNvidiaGpu) : weight;
}

// A pod that books nothing still takes a place on a GPU, so it needs some of the quota left.
std::optional<Reason> overdraft(const char* side, std::int64_t wanted, std::int64_t limit,
                                std::int64_t used, bool takes_place) {
  const std::int64_t left = limit - used;
  if (std::max<std::int64_t>(wanted, takes_place ? 1 : 0) <= left) return std::nullopt;
  return Reason{.cause = Cause::kOverQuota,
                .asked = wanted,
                .available = std::max<std::int64_t>(left, 0),
                .capacity = limit,
                .subject = side};
}

}  // namespace

std::optional<Reason> Allowance::Account::obstacle(const Charge& asked) const {
  const bool takes_place = asked.gpus > 0;
  if (limit.bytes == GpuLimit::kUnlimited)
    return overdraft("share", asked.weight, limit.share, used.weight, takes_place);
  auto reason = overdraft("share", asked.share, limit.share, used.share, takes_place);
  return reason ? reason : overdraft("memory", asked.bytes, limit.bytes, used.bytes, takes_place);
}

std::optional<Reason> Allowance::own_obstacle(std::span<const std::pair<ModelId, Charge>> asked,
                                              const Resources& host) const {
  Charge all;
  for (const auto& [model, charge] : asked) {
    all.add(charge);
    const auto account = models_.find(model);
    if (account == models_.end()) continue;
    Charge of_model;
    for (const auto& [other, part] : asked) of_model.add(part, other == model ? 1 : 0);
    if (auto reason = account->second.obstacle(of_model)) return reason;
  }
  const std::int64_t capped = capped_part(host, all.weight);
  const bool takes_place = all.gpus > 0 && !has_vendor_resource(host);
  if (auto reason = overdraft("share", capped, total_.limit.weight, capped_, takes_place);
      reason && (capped > 0 || takes_place)) {
    reason->names = {total_.limit.resource_quota};
    return reason;
  }
  if (asked.empty()) return std::nullopt;
  return total_.obstacle(all);
}

std::optional<Reason> Allowance::obstacle(std::span<const std::pair<ModelId, Charge>> asked,
                                          const Resources& host) const {
  auto reason = own_obstacle(asked, host);
  if (!reason) return above_ == nullptr ? std::nullopt : above_->obstacle(asked, host);
  if (team_.empty()) return reason;
  reason->cause = Cause::kOverLimit;
  reason->names = {team_};
  return reason;
}

void Allowance::add(const Grant& grant, const Charge& charge, int sign) {
  total_.used.add(charge, sign);
  // A GPU that has never been described could be of any model.
  for (auto& [model, account] : models_) {
    if (grant.model == model || grant.model == Grant::kUnknownModel) account.used.add(charge, sign);
  }
  if (above_ != nullptr) above_->add(grant, charge, sign);
}

void QuotaBook::reset(const Quotas& quotas, const ModelIdOf& model_id) {
  const auto make = [&](std::string holder, const Quota& quota) {
    auto allowance = std::make_unique<Allowance>();
    allowance->holder_ = std::move(holder);
    allowance->total_.limit = quota.total;
    for (const auto& [model, limit] : quota.models) allowance->models_[model_id(model)] = {limit};
    return allowance;
  };
  quotas_.clear();
  limits_.clear();
  for (const Team* team : teams_.listed()) {
    if (!team->limit.is_stated()) continue;
    (limits_[team] = make("team " + team->name, team->limit))->team_ = team->name;
  }
  for (const auto& [team, limit] : limits_) limit->above_ = limit_over(team->parent);
  for (const auto& [ns, quota] : quotas) {
    Allowance* above = narrowest(ns);
    (quotas_[ns] = make(ns, quota))->above_ = above;
  }
}

Allowance* QuotaBook::limit_over(const Team* team) const {
  for (; team != nullptr; team = team->parent) {
    if (const auto found = limits_.find(team); found != limits_.end()) return found->second.get();
  }
  return nullptr;
}

Allowance* QuotaBook::narrowest(std::string_view ns) const {
  if (const auto found = quotas_.find(ns); found != quotas_.end()) return found->second.get();
  return limits_.empty() ? nullptr : limit_over(&teams_.of(ns));
}

const Allowance* QuotaBook::find(std::string_view ns) const {
  return narrowest(ns);
}

void QuotaBook::count(const Node& node, int sign) {
  if (quotas_.empty() && limits_.empty()) return;
  const auto pods = node.bookings();
  for (std::size_t number = 0; number < pods.size(); ++number) {
    const Booking& pod = *pods[number];
    Allowance* allowance = pod.has_gpus() ? narrowest(pod.ns) : nullptr;
    if (allowance == nullptr) continue;
    std::int64_t weight = 0;
    for (const Grant& grant : pod.gpus) {
      const Charge charge = charge_of(grant, pod, node, pods.first(number));
      weight += charge.weight;
      allowance->add(grant, charge, sign);
    }
    allowance->capped_ += sign * capped_part(pod.host, weight);
  }
}

}  // namespace cellshare
