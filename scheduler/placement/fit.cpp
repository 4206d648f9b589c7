#include "scheduler/placement/fit.hpp"

#include <algorithm>

#include "scheduler/placement/assignments.hpp"
#include "scheduler/placement/node_filters.hpp"
#include "topology/model.hpp"

namespace cellshare {

Fit::Fit(const Ledger& ledger, const Pod& pod)
    : ledger_(ledger),
      pod_(pod),
      request_(pod.request),
      allowance_(ledger.quotas().find(pod.ref.ns)),
      any_model_(request_.models.empty()),
      may_leave_to_plugin_(any_model_ && request_.in_vendor_form()),
      choosy_(request_.sharing.limited()) {
  for (const Demand& demand : request_.demands) {
    largest_share_ = std::max(largest_share_, demand.share);
    if (demand.share == kWholeGpu) whole_gpus_ = std::max(whole_gpus_, demand.count);
  }
  if (any_model_) return;
  for (const std::string& model : ledger.models()) {
    allowed_models_.push_back(static_cast<char>(allows_model(request_.models, model)));
  }
}

bool Fit::is_left_to_plugin(const Node& node) const {
  return !node.spec() || std::ranges::none_of(request_.demands, [&](const Demand& each) {
    return node.spec()->is_offering(each.resource);
  });
}

bool Fit::keeps_affinity(const Node& node, int position) const {
  if (request_.sharing.affinity.empty()) return true;
  const auto peers = ledger_.sharing_affinity(request_.sharing.affinity);
  return peers.empty() || std::ranges::any_of(peers, [&](const Booking* peer) {
           return &ledger_.node(peer->node) == &node && peer->is_on(position);
         });
}

bool Fit::may_share(const Node& node, int position) const {
  return keeps_affinity(node, position) &&
         std::ranges::all_of(node.bookings(), [&](const Booking* other) {
           return request_.sharing.tolerates(other->traits().sharing) || !other->is_on(position);
         });
}

// Nothing on a GPU that the namespace has closed to others, which it has been charged whole.
Charge Fit::charge_on(const Node& node, int position, Booked load) const {
  const Device& gpu = node.gpus()[position];
  if (request_.sharing.exclusion.empty()) return Charge::of(load, gpu.memory_bytes, gpu.part);
  if (gpu.exclusive && may_share(node, position)) return {};
  return Charge::of({kWholeGpu, gpu.memory_bytes}, gpu.memory_bytes, gpu.part);
}

std::optional<Reason> Fit::quota_obstacle(const Node& node, int position, Booked load,
                                          int count) const {
  Charge all;
  all.add(charge_on(node, position, load), count);
  return allowance_->obstacle(std::array{std::pair(node.gpus()[position].model, all)},
                              request_.host);
}

std::optional<Reason> Fit::quota_obstacle(const Node& node, std::span<const GpuMask> gpus) const {
  if (allowance_ == nullptr) return std::nullopt;
  std::vector<std::pair<ModelId, Charge>> charges;
  for (int position = 0; position < std::ssize(node.gpus()); ++position) {
    if (std::ranges::none_of(gpus, [&](const GpuMask& each) { return each[position]; })) continue;
    const Device& gpu = node.gpus()[position];
    charges.emplace_back(gpu.model,
                         charge_on(node, position, request_.on(gpus, position, gpu.memory_bytes)));
  }
  return allowance_->obstacle(charges, request_.host);
}

std::optional<Cause> Fit::obstacle_on(const Node& node, int position, Booked load,
                                      int count) const {
  using enum Cause;
  const Device& gpu = node.gpus()[position];
  if (!right_model(gpu.model)) return kNoSuchModel;
  if (load.bytes > gpu.memory_bytes) return gpu.memory_bytes == 0 ? kMemoryUnknown : kGpuTooSmall;
  if (!gpu.healthy) return kUnhealthy;
  if (allowance_ != nullptr) {
    if (const auto reason = quota_obstacle(node, position, load, count)) return reason->cause;
  }
  if (!gpu.booked.leaves(load.share)) return kNoShare;
  if (gpu.bytes_beside(gpu.booked) < load.bytes)
    return gpu.memory_bytes - gpu.booked.sum.bytes < load.bytes ? kNoMemory : kForeignMemory;
  if ((choosy_ || gpu.choosy) && !may_share(node, position)) return kSharingRule;
  if (!gpu.taken.leaves(load.share) || gpu.free_bytes() < load.bytes) return kReserved;
  return std::nullopt;
}

bool Fit::could_take(const Node& node, int position, const Demand& demand) const {
  const auto cause =
      obstacle_on(node, position, demand.on(node.gpus()[position].memory_bytes), demand.count);
  return serves(node, position, demand) && (!cause || is_busy(*cause)) &&
         keeps_affinity(node, position);
}

// kube-scheduler may hear before we do that a member has gone, whose place is then to be kept. Or
// that the vendor's resource has appeared, which may be our own agent's.
bool Fit::spares_kept_host(const Node& node) const {
  const bool unsure = may_leave_to_plugin_ && !books_on(node);
  return !(node.summary().kept || node.summary().members || unsure) || has_host_room(pod_, node);
}

bool Fit::fits(const Node& node) const {
  // The vendor's plugin may pick any GPU, so such a pod stays off nodes where we share one.
  if (!books_on(node)) {
    return (!request_.vendor_gpus || (!node.shares_gpus() && !quota_obstacle(node, {}))) &&
           spares_kept_host(node);
  }
  if (!may_fit(node.summary()) || !spares_kept_host(node)) return false;
  if (request_.demands.size() > 1) return first_assignment(*this, node).has_value();
  const Demand& demand = request_.demands.front();
  int missing = demand.count;
  for (int position = 0; position < std::ssize(node.gpus()); ++position) {
    if (takes(node, position, demand) && --missing == 0) return true;
  }
  return false;
}

bool Fit::fits(const Node& node, std::span<const GpuMask> gpus) const {
  // Who serves the node may have changed since they were chosen.
  const bool has_none = std::ranges::all_of(gpus, [](const GpuMask& each) { return each.none(); });
  if (!books_on(node)) return has_none && fits(node);
  if (has_none || node.closed() || !spares_kept_host(node)) return false;
  for (int position = 0; position < std::ssize(node.gpus()); ++position) {
    if (std::ranges::none_of(gpus, [&](const GpuMask& each) { return each[position]; })) continue;
    const Booked load = request_.on(gpus, position, node.gpus()[position].memory_bytes);
    if (obstacle_on(node, position, load, 1)) return false;
  }
  return !quota_obstacle(node, gpus);
}

}  // namespace cellshare
