#include "scheduler/state/node.hpp"

#include <algorithm>

#include "topology/best_set.hpp"

namespace cellshare {
namespace {

// A pod that books little or nothing still runs, so it counts for this much load.
constexpr int kLeastLoad = 100;
// A pod with less than one in so many of a node's CPU and memory, as a daemon has, is in no way.
constexpr int kSmallPart = 16;

Room room_of(const Device& gpu) {
  const int share = std::clamp(gpu.free_share(), 0, kWholeGpu - (gpu.taken.shareless > 0 ? 1 : 0));
  const std::int64_t memory = gpu.memory_bytes == 0 ? share
                                                    : std::max<std::int64_t>(0, gpu.free_bytes()) *
                                                          kWholeGpu / gpu.memory_bytes;
  return {static_cast<std::int16_t>(share), static_cast<std::int16_t>(memory)};
}

bool has_uuid(const GpuSpec& gpu, const std::string& uuid) {
  return gpu.device.uuid == uuid;
}

// An index that passes to a UUID never seen before is the same GPU, corrected or newly identified.
void follow_uuid(Grant& grant, const NodeSpec& before, const NodeSpec& after) {
  const auto lists = [](const NodeSpec& spec, const std::string& uuid) {
    return std::ranges::any_of(spec.gpus, [&](const GpuSpec& gpu) { return has_uuid(gpu, uuid); });
  };
  if (grant.position == Grant::kAbsent || (!grant.uuid.empty() && lists(after, grant.uuid)) ||
      before.gpus[grant.position].instance >= 0)
    return;
  for (const GpuSpec& gpu : after.gpus) {
    const GpuDevice& device = gpu.device;
    if (device.index == before.gpus[grant.position].device.index && !device.uuid.empty() &&
        gpu.instance < 0 && !lists(before, device.uuid))
      grant.uuid = device.uuid;
  }
}

}  // namespace

std::optional<int> Node::position_of(const GpuGrant& grant) const {
  for (int position = 0; position < std::ssize(gpus_); ++position) {
    const GpuDevice& device = spec_->gpus[position].device;
    if (grant.uuid.empty() ? grant.index == device.index : grant.uuid == device.uuid)
      return position;
  }
  return std::nullopt;
}

void Node::resolve(Grant& grant) const {
  grant.position = position_of(grant).value_or(Grant::kAbsent);
  if (grant.position == Grant::kAbsent) return;
  if (grant.uuid.empty()) grant.uuid = spec_->gpus[grant.position].device.uuid;
  grant.model = gpus_[grant.position].model;
  grant.gpu_bytes = gpus_[grant.position].memory_bytes;
  grant.part = gpus_[grant.position].part;
}

bool Node::is_unbooked(const Booking& booking) const {
  const auto is_offered = [&](const auto& each) { return spec_->is_offering(each.first); };
  return booking.gpus.empty() &&
         (booking.vendor_gpus || (spec_ && std::ranges::any_of(booking.host.others, is_offered)));
}

// A GPU that is not listed has left the node, unless the list cannot show that.
bool Node::is_unresolved(const Booking& booking) const {
  const auto is_lost = [&](const Grant& grant) {
    if (grant.position != Grant::kAbsent || grant.uuid.empty() || !spec_) return false;
    return grant.index == GpuGrant::kUnknownIndex ||
           std::ranges::any_of(spec_->gpus, [](const GpuSpec& gpu) { return has_uuid(gpu, ""); });
  };
  return booking.unreadable ||
         (!is_kept(booking.phase) && std::ranges::any_of(booking.gpus, is_lost));
}

void Node::recount_host() {
  free_host_ = spec_ ? spec_->allocatable : Resources{};
  const auto all_cpu = free_host_.cpu_milli;
  const auto all_memory = free_host_.memory_bytes;
  bool kept = false;
  bool members = false;
  int tenants = 0;
  for (const Booking* booking : bookings_) {
    free_host_.add(booking->host, -1);
    tenants +=
        static_cast<int>(!booking->gpus.empty() || booking->host.cpu_milli * kSmallPart > all_cpu ||
                         booking->host.memory_bytes * kSmallPart > all_memory);
    kept = kept || is_kept(booking->phase);
    members = members || (booking->ours && is_bound(booking->phase) && booking->job != nullptr);
  }
  if (kept) {
    with_kept_ = free_host_;
    for (const Booking* booking : bookings_) {
      if (is_kept(booking->phase)) with_kept_.add(booking->host);
    }
  }
  const auto discourages = [](const Taint& taint) { return taint.effect == "PreferNoSchedule"; };
  summary_ = {.discouraged = spec_ && std::ranges::any_of(spec_->taints, discourages),
              .kept = kept,
              .members = members,
              .tenants = static_cast<std::int16_t>(tenants),
              .free_cpu = static_cast<float>(free_host_.cpu_milli),
              .free_memory = static_cast<float>(free_host_.memory_bytes),
              .all_cpu = static_cast<float>(all_cpu),
              .all_memory = static_cast<float>(all_memory)};
}

void Node::recount() {
  recount_host();
  for (std::size_t position = 0; position < gpus_.size(); ++position) {
    Device& gpu = gpus_[position];
    gpu.booked = gpu.taken = {};
    gpu.choosy = gpu.exclusive = false;
    gpu.foreign_bytes = live_[position].foreign_bytes();
    gpu.heat = live_[position].heat();
    gpu.load = live_[position].sample().utilization.value_or(0);
  }
  std::optional<Cause> blocked;
  for (const Booking* booking : bookings_) {
    if (is_unbooked(*booking)) blocked = Cause::kVendorPod;
    if (is_unresolved(*booking)) blocked = Cause::kUnresolvedPod;
    for (const Grant& grant : booking->gpus) {
      if (grant.position == Grant::kAbsent) continue;
      Device& gpu = gpus_[grant.position];
      gpu.taken.add(grant.booked());
      if (const auto& traits = booking->shared_traits) {
        gpu.choosy = gpu.choosy || traits->sharing.limited();
        gpu.exclusive = gpu.exclusive || !traits->sharing.exclusion.empty();
      }
      if (is_reservation(booking->phase)) continue;
      gpu.booked.add(grant.booked());
      if (!live_[grant.position].sample().utilization || booking->placed > settled_before_)
        gpu.load += std::max(grant.share, kLeastLoad);
    }
  }
  closed_ = !spec_                    ? Cause::kUnknownNode
            : spec_->inventory_broken ? Cause::kBrokenInventory
            : spec_->mig_unknown      ? Cause::kMigUnknown
            : !spec_->owner.empty()   ? Cause::kOtherOwner
            : gpus_.empty()           ? Cause::kNotManaged
                                      : blocked;

  GpuMask free;
  for (int position = 0; position < std::ssize(gpus_); ++position) {
    Device& gpu = gpus_[position];
    gpu.room = room_of(gpu);
    gpu.free_links = gpu.free_direct_links = 0;
    if (!gpu.wholly_free()) continue;
    free.set(position);
    for (int peer = 0; peer < position; ++peer) {
      if (!free[peer]) continue;
      const int link = spec_->links.at(position, peer);
      for (Device* end : {&gpu, &gpus_[peer]}) {
        end->free_links += link;
        if (link >= link_score::kDirect) end->free_direct_links += link;
      }
    }
  }
  if (std::exchange(linked_, free) != free) best_links_.clear();
  summary_.open = !closed_;
  summary_.sum_up(gpus_);
}

const BestLinks& Node::best_links(int count) const {
  const auto known = std::ranges::find(best_links_, count, &BestLinks::count);
  if (known != best_links_.end()) return *known;
  std::vector<SetCandidate> candidates;
  std::vector<int> free;
  for (int position = 0; position < std::ssize(gpus_); ++position) {
    if (!gpus_[position].wholly_free()) continue;
    candidates.push_back({position});
    free.push_back(position);
  }
  const GpuSet set = *best_set(spec_->links, candidates, free, count);
  return best_links_.emplace_back(
      BestLinks{count, set.score, set.weakest, set.boundaries, set.severed});
}

bool Node::shares_gpus() const {
  return std::ranges::any_of(bookings_, [](const Booking* each) {
    return !each->gpus.empty() && !has_vendor_resource(each->host);
  });
}

void Node::describe(std::shared_ptr<const NodeSpec> spec, std::span<const ModelId> models,
                    std::uint64_t revision) {
  std::vector<Device> gpus;
  std::vector<LiveUse> live;
  for (std::size_t position = 0; position < models.size(); ++position) {
    const GpuSpec& gpu = spec->gpus[position];
    gpus.push_back({.memory_bytes = gpu.device.memory_bytes,
                    .model = models[position],
                    .model_priority = gpu.model_priority,
                    .part = gpu.part,
                    .instance = gpu.instance >= 0,
                    .healthy = gpu.device.offered()});
    const auto before = position_of({.index = gpu.device.index, .uuid = gpu.device.uuid});
    live.push_back(before ? live_[*before] : LiveUse{});
  }
  const auto before = std::exchange(spec_, std::move(spec));
  if (!before || !spec_ || before->labels != spec_->labels || before->taints != spec_->taints ||
      before->cordoned != spec_->cordoned || before->allocatable != spec_->allocatable)
    revision_ = revision;
  best_links_.clear();
  gpus_ = std::move(gpus);
  live_ = std::move(live);
  for (Booking* booking : bookings_) {
    for (Grant& grant : booking->gpus) {
      if (before && spec_) follow_uuid(grant, *before, *spec_);
      resolve(grant);
    }
  }
  recount();
}

void Node::add(Booking* booking) {
  for (Grant& grant : booking->gpus) resolve(grant);
  bookings_.push_back(booking);
  recount();
}

void Node::remove(const Booking* booking, std::optional<Time> ended) {
  for (const Grant& grant : booking->gpus) {
    if (ended && grant.position != Grant::kAbsent)
      live_[grant.position].pod_ended(gpus_[grant.position].booked.sum, *ended);
  }
  std::erase(bookings_, booking);
  recount();
}

bool Node::measure(std::span<const GpuSample> samples, Time now, const UsageSettings& settings) {
  settled_before_ = std::max(Time{}, now - settings.window);
  std::vector<Tenancy> settled(gpus_.size());
  for (const Booking* booking : bookings_) {
    if (is_reservation(booking->phase) || booking->placed > settled_before_) continue;
    for (const Grant& grant : booking->gpus) {
      if (grant.position != Grant::kAbsent) settled[grant.position].add(grant.booked());
    }
  }
  bool more_on_offer = false;
  for (std::size_t position = 0; position < gpus_.size(); ++position) {
    LiveUse& live = live_[position];
    const auto before = live.foreign_bytes();
    live.measure(samples[position], settled[position].sum, gpus_[position].booked.sum, now,
                 settings);
    more_on_offer = more_on_offer || live.foreign_bytes() < before;
  }
  recount();
  return more_on_offer;
}

}  // namespace cellshare
