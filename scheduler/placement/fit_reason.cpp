// Why a request doesn't fit, in numbers.

#include <algorithm>
#include <set>

#include "scheduler/placement/assignments.hpp"
#include "scheduler/placement/fit.hpp"

namespace cellshare {

Reason Fit::blame(const Node& node, Cause cause) const {
  const auto in_the_way = [&](const Booking& other) {
    switch (cause) {
      case Cause::kVendorPod:
      case Cause::kUnresolvedPod:
        return node.is_unbooked(other) || node.is_unresolved(other);
      case Cause::kReserved:
        return is_kept(other.phase);
      case Cause::kSharingRule:
        return !other.gpus.empty() && !request_.sharing.tolerates(other.traits().sharing);
      default:
        return false;
    }
  };
  Reason reason{cause};
  for (const Booking* other : node.bookings()) {
    if (in_the_way(*other)) reason.names.push_back(other->full_name());
  }
  return reason;
}

Reason Fit::reason_on(const Node& node, int position, const Demand& demand, Cause cause) const {
  const Device& gpu = node.gpus()[position];
  const Booked load = demand.on(gpu.memory_bytes);
  switch (cause) {
    case Cause::kGpuTooSmall:
      return {cause, load.bytes, gpu.memory_bytes};
    case Cause::kOverQuota:
    case Cause::kOverLimit:
      return *quota_obstacle(node, position, load, demand.count);
    case Cause::kNoShare:
      return {cause, load.share, std::max(0, kWholeGpu - gpu.booked.sum.share)};
    case Cause::kNoMemory:
    case Cause::kForeignMemory:
      return {cause, load.bytes, std::max<std::int64_t>(0, gpu.bytes_beside(gpu.booked)),
              gpu.foreign_bytes};
    default:
      return blame(node, cause);
  }
}

// Ranks the GPUs by how far they got, and blames what stopped the last one that is needed.
std::optional<Reason> Fit::reason_for(const Node& node, int number) const {
  const Demand& demand = request_.demands[number];
  std::vector<std::pair<Cause, int>> stopped;
  int passed = 0;
  bool any_serves = false;
  for (int position = 0; position < std::ssize(node.gpus()); ++position) {
    if (!serves(node, position, demand)) continue;
    any_serves = true;
    const Booked load = demand.on(node.gpus()[position].memory_bytes);
    const auto cause = obstacle_on(node, position, load, demand.count);
    if (!cause) ++passed;
    if (cause && cause != Cause::kNoSuchModel) stopped.emplace_back(*cause, position);
  }
  if (passed >= demand.count) return std::nullopt;
  const int of_model = passed + static_cast<int>(stopped.size());
  if (!any_serves && demand.resource.empty()) return Reason{Cause::kOnlyInstances};
  if (any_serves && of_model == 0) {
    std::set<std::string> models;
    for (const GpuSpec& gpu : node.spec()->gpus) models.insert(gpu.device.model);
    return Reason{.cause = Cause::kNoSuchModel, .names = {models.begin(), models.end()}};
  }
  if (of_model < demand.count)
    return Reason{.cause = Cause::kTooFewGpus, .gpus = of_model, .demand = number};

  std::ranges::sort(stopped, std::greater{});
  const Cause cause = stopped[demand.count - passed - 1].first;
  std::vector<Reason> alike;
  for (const auto& [each, position] : stopped) {
    if (each > cause) ++passed;
    if (each == cause) alike.push_back(reason_on(node, position, demand, cause));
  }
  std::ranges::sort(alike, {}, [](const Reason& each) { return each.asked - each.available; });
  Reason reason = std::move(alike[demand.count - passed - 1]);
  reason.gpus = passed;
  reason.demand = number;
  return reason;
}

// Memory is to blame if the shares would fit by themselves.
Reason Fit::crowding(const Node& node) const {
  Pod modest = pod_;
  for (Demand& demand : modest.request.demands) demand.memory_bytes = 1;
  Fit shares_only(ledger_, modest);
  shares_only.allowance_ = nullptr;
  Reason reason{first_assignment(shares_only, node) ? Cause::kNoMemory : Cause::kNoShare};
  for (const Device& gpu : node.gpus()) {
    if (!gpu.healthy || !right_model(gpu.model)) continue;
    reason.free_on_each.push_back(std::max<std::int64_t>(
        0, reason.cause == Cause::kNoMemory ? gpu.free_bytes() : kWholeGpu - gpu.taken.sum.share));
  }
  return reason;
}

Reason Fit::shortfall(const Node& node) const {
  for (int number = 0; number < std::ssize(request_.demands); ++number) {
    if (auto reason = reason_for(node, number)) return std::move(*reason);
  }
  // Each demand would fit alone.
  Fit unlimited = *this;
  unlimited.allowance_ = nullptr;
  const auto gpus = first_assignment(unlimited, node);
  auto reason = gpus ? quota_obstacle(node, *gpus) : std::nullopt;
  if (!reason && (gpus || node.summary().kept)) reason = blame(node, Cause::kReserved);
  if (!reason) reason = crowding(node);
  reason->demand = Reason::kAllDemands;
  return std::move(*reason);
}

std::optional<Reason> Fit::reason(const Node& node) const {
  if (fits(node)) return std::nullopt;
  if (!books_on(node)) {
    if (auto reason = quota_obstacle(node, {})) return reason;
    return blame(node, spares_kept_host(node) ? Cause::kSharedNode : Cause::kReserved);
  }
  const auto closed = node.closed();
  if (closed && !is_busy(*closed)) return Reason{*closed};
  Reason found = shortfall(node);
  return closed && is_busy(found.cause) ? blame(node, *closed) : found;
}

std::optional<Cause> Fit::cause(const Node& node) const {
  // The usual cases, without reading the GPUs.
  if (const NodeSummary& all = node.summary();
      all.open && all.complete && all.healthy_gpus == all.gpus && !all.kept &&
      allowance_ == nullptr && request_.demands.size() == 1 && !request_.in_vendor_form()) {
    const Demand& demand = request_.demands.front();
    if (!right_model(all.model)) return Cause::kNoSuchModel;
    if (all.gpus < demand.count) return Cause::kTooFewGpus;
    if (demand.memory_bytes <= all.gpu_bytes && !enough_share(all)) return Cause::kNoShare;
  }
  const auto found = reason(node);
  return found ? std::optional(found->cause) : std::nullopt;
}

}  // namespace cellshare
