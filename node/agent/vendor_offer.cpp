#include "node/agent/vendor_offer.hpp"

#include <spdlog/spdlog.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace cellshare::agent {
namespace {

std::vector<std::string> listed_offers(const NodeState& node) try {
  const auto found = node.annotations.find(std::string(keys::kGpus));
  return found == node.annotations.end() ? std::vector<std::string>{}
                                         : read_node_notes(found->second).offers;
} catch (const InputError&) {
  return {};
}

}  // namespace

// A plugin that has served here may only be restarting, or paused while its driver is upgraded.
bool VendorOffer::may_begin(const NodeState& node, const std::vector<std::string>& listed) {
  const auto since = std::exchange(vacant_since_, std::nullopt);
  try {
    if (std::ranges::any_of(pod_resources_.offered(), is_gpu_resource)) {
      gave_way_ = true;
      return false;
    }
  } catch (const InputError&) {
    set_names(listed);  // or the inventory would wait for kubelet
    throw;
  }
  if (!listed.empty() || !node.has_had_gpus || gave_way_ != true) return true;
  if (node.is_being_serviced()) return false;
  const auto now = std::chrono::steady_clock::now();
  vacant_since_ = since.value_or(now);
  return now - *vacant_since_ >= options_.take_over_after;
}

void VendorOffer::refresh(const NodeState& node, const std::vector<VendorDevice>& devices,
                          bool has_rival, bool rival_serves, bool has_slots) {
  const std::vector<std::string> listed = listed_offers(node);
  if (!gave_way_) gave_way_ = listed.empty() && node.annotations.contains(std::string(keys::kGpus));
  if (!options_.offers_vendor_resource || has_rival || node.has_other_sharing) {
    if (std::exchange(offering_, false))
      spdlog::info("left the vendor's resource to another plugin");
    gave_way_ = true;
    vacant_since_.reset();
    // When we hang up, kubelet drops whichever plugin has the name by then.
    if (!rival_serves) offers_.clear();
  } else if (!offering_) {
    offers_.clear();
    offering_ = may_begin(node, listed);
  }
  if (!offering_) {
    set_names({});
    settled_ = true;
    return;
  }

  // A name stays after a new partitioning has left it with no device, so that its count drops.
  std::map<std::string, std::vector<OfferedDevice>> by_name;
  for (const auto& [name, offer] : offers_) by_name[name];
  for (const VendorDevice& each : devices)
    by_name[each.resource].push_back({each.id, each.device.healthy});
  std::vector<std::string> names;
  names.reserve(by_name.size());
  for (const auto& [name, own] : by_name) names.push_back(name);
  set_names(names);
  settled_ = false;
  for (auto& [name, own] : by_name) {
    if (!has_slots || (!offers_.contains(name) && std::ranges::count(listed, name) == 0)) continue;
    auto& [handler, plugin] = offers_[name];
    if (!plugin) {
      handler = pods_.handler_for(name);
      plugin = std::make_unique<DevicePlugin>(
          options_.kubelet_dir, fmt::format("cellshare-{}.sock", name.substr(name.find('/') + 1)),
          name, *handler);
    }
    plugin->offer(std::move(own));
    plugin->keep_registered();
  }
  settled_ = offers_.size() == names.size();
}

void VendorOffer::set_names(std::vector<std::string> names) {
  const std::lock_guard lock(mutex_);
  names_ = std::move(names);
}

std::optional<std::vector<std::string>> VendorOffer::names() const {
  const std::lock_guard lock(mutex_);
  return names_;
}

}  // namespace cellshare::agent
