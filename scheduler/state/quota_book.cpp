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

}  // namespace

Charge Charge::of(Booked booked, std::int64_t gpu_bytes) {
  // Memory on a GPU that has never been described could be all of it.
  const std::int64_t size = gpu_bytes > 0 ? gpu_bytes : std::max<std::int64_t>(booked.bytes, 1);
  const std::int64_t part = (booked.bytes * kWholeGpu + size - 1) / size;
  return {booked.share, booked.bytes, std::max<std::int64_t>(booked.share, part), 1};
}

void Charge::add(const Charge& more, int times) {
  share += times * more.share;
  bytes += times * more.bytes;
  weight += times * more.weight;
  gpus += times * more.gpus;
}

// A pod that books nothing still takes a place on a GPU, so it needs some of the quota left.
std::optional<Reason> Allowance::Account::obstacle(const Charge& asked) const {
  const auto passes = [&](const char* side, std::int64_t wanted,
                          std::int64_t left) -> std::optional<Reason> {
    if (std::max<std::int64_t>(wanted, asked.gpus > 0 ? 1 : 0) <= left) return std::nullopt;
    return Reason{.cause = Cause::kOverQuota,
                  .asked = wanted,
                  .available = std::max<std::int64_t>(left, 0),
                  .subject = side};
  };
  if (auto reason = passes("share", asked.weight, limit.weight - used.weight)) {
    reason->names = {limit.resource_quota};
    return reason;
  }
  if (limit.bytes == GpuLimit::kUnlimited)
    return passes("share", asked.weight, limit.share - used.weight);
  if (auto reason = passes("share", asked.share, limit.share - used.share)) return reason;
  return passes("memory", asked.bytes, limit.bytes - used.bytes);
}

std::optional<Reason> Allowance::obstacle(std::span<const std::pair<ModelId, Charge>> asked) const {
  Charge all;
  for (const auto& [model, charge] : asked) {
    all.add(charge);
    const auto account = models_.find(model);
    if (account == models_.end()) continue;
    Charge of_model;
    for (const auto& [other, part] : asked) of_model.add(part, other == model ? 1 : 0);
    if (auto reason = account->second.obstacle(of_model)) return reason;
  }
  return asked.empty() ? std::nullopt : total_.obstacle(all);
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
    const auto found = booking->gpus.empty() ? allowances_.end() : allowances_.find(booking->ns);
    if (found == allowances_.end()) continue;
    for (const Grant& grant : booking->gpus) {
      Booked booked = grant.booked();
      if (!booking->traits().sharing.exclusion.empty()) {
        if (!closed.emplace(booking->ns, grant.uuid, grant.uuid.empty() ? grant.index : 0).second)
          continue;
        booked = {kWholeGpu, size_of(grant, node)};
      }
      const Charge charge = Charge::of(booked, grant.gpu_bytes);
      found->second.total_.used.add(charge, sign);
      // A GPU that has never been described could be of any model.
      for (auto& [model, account] : found->second.models_) {
        if (grant.model == model || grant.model == Grant::kUnknownModel)
          account.used.add(charge, sign);
      }
    }
  }
}

}  // namespace cellshare
