#include "scheduler/state/quota_book.hpp"

#include <algorithm>
#include <set>

namespace cellshare {
namespace {

// A GPU that has never been described could be the node's largest.
std::int64_t size_of(const Grant& grant, const Node& node) {
  if (grant.gpu_bytes > 0) return grant.gpu_bytes;
  std::int64_t size = grant.memory_bytes;
  for (const Device& gpu : node.gpus()) size = std::max(size, gpu.memory_bytes);
  return size;
}

// A ResourceQuota counts the vendor's form as Kubernetes does, whoever serves the node.
std::int64_t capped_part(const Resources& host, std::int64_t weight) {
  return has_vendor_resource(host) ? kWholeGpu * host.amount(kNvidiaGpu) : weight;
}

// A pod that books nothing still takes a place on a GPU, so it needs some of the quota left.
std::optional<Reason> overdraft(const char* side, std::int64_t wanted, std::int64_t left,
                                bool takes_place) {
  if (std::max<std::int64_t>(wanted, takes_place ? 1 : 0) <= left) return std::nullopt;
  return Reason{.cause = Cause::kOverQuota,
                .asked = wanted,
                .available = std::max<std::int64_t>(left, 0),
                .subject = side};
}

}  // namespace

Charge Charge::of(Booked booked, std::int64_t gpu_bytes, int part) {
  // Memory on a GPU that has never been described could be all of it.
  const std::int64_t size = gpu_bytes > 0 ? gpu_bytes : std::max<std::int64_t>(booked.bytes, 1);
  const std::int64_t share = booked.share * part / kWholeGpu;
  return {share, booked.bytes, std::max(share, (booked.bytes * part + size - 1) / size), 1};
}

void Charge::add(const Charge& more, int times) {
  share += times * more.share;
  bytes += times * more.bytes;
  weight += times * more.weight;
  gpus += times * more.gpus;
}

std::optional<Reason> Allowance::Account::obstacle(const Charge& asked) const {
  const bool takes_place = asked.gpus > 0;
  if (limit.bytes == GpuLimit::kUnlimited)
    return overdraft("share", asked.weight, limit.share - used.weight, takes_place);
  auto reason = overdraft("share", asked.share, limit.share - used.share, takes_place);
  return reason ? reason : overdraft("memory", asked.bytes, limit.bytes - used.bytes, takes_place);
}

std::optional<Reason> Allowance::obstacle(std::span<const std::pair<ModelId, Charge>> asked,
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
  if (auto reason = overdraft("share", capped, total_.limit.weight - capped_, takes_place);
      reason && (capped > 0 || takes_place)) {
    reason->names = {total_.limit.resource_quota};
    return reason;
  }
  if (asked.empty()) return std::nullopt;
  return total_.obstacle(all);
}

const Allowance* QuotaBook::find(std::string_view ns) const {
  const auto found = allowances_.find(ns);
  return found == allowances_.end() ? nullptr : &found->second;
}

void QuotaBook::count(const Node& node, int sign) {
  if (allowances_.empty()) return;
  // A GPU that a namespace closes to others counts whole, once.
  std::set<std::tuple<std::string_view, std::string_view, int>> closed;
  for (const Booking* booking : node.bookings()) {
    const auto found = booking->has_gpus() ? allowances_.find(booking->ns) : allowances_.end();
    if (found == allowances_.end()) continue;
    std::int64_t weight = 0;
    for (const Grant& grant : booking->gpus) {
      Booked booked = grant.booked();
      if (!booking->traits().sharing.exclusion.empty()) {
        if (!closed.emplace(booking->ns, grant.uuid, grant.uuid.empty() ? grant.index : 0).second)
          continue;
        booked = {kWholeGpu, size_of(grant, node)};
      }
      const Charge charge = Charge::of(booked, grant.gpu_bytes, grant.part);
      weight += charge.weight;
      found->second.total_.used.add(charge, sign);
      // A GPU that has never been described could be of any model.
      for (auto& [model, account] : found->second.models_) {
        if (grant.model == model || grant.model == Grant::kUnknownModel)
          account.used.add(charge, sign);
      }
    }
    found->second.capped_ += sign * capped_part(booking->host, weight);
  }
}

}  // namespace cellshare
