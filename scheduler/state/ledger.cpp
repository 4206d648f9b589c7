#include "scheduler/state/ledger.hpp"

#include <algorithm>

#include "topology/model.hpp"

namespace cellshare {
namespace {

// Whether the second leaves free nothing that the first had.
bool same_room(const Booking& a, const Booking& b) {
  return a.node == b.node && a.host == b.host && a.unreadable == b.unreadable &&
         a.vendor_gpus == b.vendor_gpus && a.traits().sharing == b.traits().sharing &&
         std::ranges::equal(a.gpus, b.gpus, std::equal_to<GpuGrant>{});
}

template <typename Key>
void tally(std::map<Key, int>& counts, const Key& key, int sign) {
  const auto entry = counts.try_emplace(key).first;
  entry->second += sign;
  if (entry->second == 0) counts.erase(entry);
}

}  // namespace

NodeId Ledger::find_or_add(std::string_view name) {
  if (const NodeId known = find(name); known != kUnknown) return known;
  if (spare_ids_.empty()) {
    spare_ids_.push_back(static_cast<NodeId>(nodes_.size()));
    nodes_.emplace_back();
    is_freed_.push_back(false);
  }
  const NodeId id = spare_ids_.back();
  spare_ids_.pop_back();
  ids_.add(name, id);
  return id;
}

ModelId Ledger::model_id(std::string_view model) {
  const std::string key = model_key(model);
  const auto id = static_cast<ModelId>(std::ranges::find(models_, key) - models_.begin());
  if (id == models_.size()) models_.push_back(key);
  return id;
}

void Ledger::describe(NodeId id, std::shared_ptr<const NodeSpec> spec,
                      std::span<const ModelId> models) {
  Node& node = nodes_[id];
  const auto place = std::ranges::lower_bound(described_, id);
  if (!node.spec() && spec) described_.insert(place, id);
  if (node.spec() && !spec) described_.erase(place);
  quotas_.count(node, -1);
  teams_.count(node, -1);
  node.describe(std::move(spec), models, ++revision_);
  quotas_.count(node, 1);
  teams_.count(node, 1);
}

bool Ledger::set_node(NodeSpec spec) {
  const NodeId id = find_or_add(spec.name);
  if (nodes_[id].spec() && *nodes_[id].spec() == spec) return false;
  std::vector<ModelId> models;
  models.reserve(spec.gpus.size());
  for (const GpuSpec& gpu : spec.gpus) models.push_back(model_id(gpu.device.model));
  describe(id, std::make_shared<const NodeSpec>(std::move(spec)), models);
  mark_freed(id);
  for (const Booking* booking : nodes_[id].bookings()) note_freed(*booking);
  return true;
}

void Ledger::remove_node(std::string_view name) {
  const NodeId id = find(name);
  if (!nodes_[id].spec()) return;
  describe(id, nullptr, {});
  recycle_if_unused(id);
}

void Ledger::recycle_if_unused(NodeId id) {
  if (nodes_[id].spec() || !nodes_[id].bookings().empty()) return;
  ids_.remove(id);
  spare_ids_.push_back(id);
}

void Ledger::measure(NodeId id, std::span<const GpuSample> samples, Time now,
                     const UsageSettings& settings) {
  if (nodes_[id].measure(samples, now, settings)) mark_freed(id);
}

const Booking* Ledger::booking(std::string_view uid) const {
  const auto found = bookings_.find(uid);
  return found == bookings_.end() ? nullptr : &found->second;
}

void Ledger::attach(Booking& booking) {
  Node& node = nodes_[booking.node];
  const bool charged = quotas_.find(booking.ns) != nullptr;
  if (charged) quotas_.count(node, -1);
  node.add(&booking);
  teams_.count(booking, node, 1);
  if (charged) quotas_.count(node, 1);
  const std::string& affinity = booking.traits().sharing.affinity;
  if (!affinity.empty()) affinities_[affinity].push_back(&booking);
}

void Ledger::detach(const Booking& booking, std::optional<Time> ended) {
  Node& node = nodes_[booking.node];
  const bool charged = quotas_.find(booking.ns) != nullptr;
  if (charged) quotas_.count(node, -1);
  teams_.count(booking, node, -1);
  node.remove(&booking, ended);
  if (charged) quotas_.count(node, 1);
  const std::string& affinity = booking.traits().sharing.affinity;
  if (affinity.empty()) return;
  const auto peers = affinities_.find(affinity);
  std::erase(peers->second, &booking);
  if (peers->second.empty()) affinities_.erase(peers);
}

void Ledger::count_bound(const Booking& booking, int sign) {
  if (!is_bound(booking.phase)) return;
  tally(priorities_, booking.priority, sign);
  if (booking.movable) movable_pods_ += sign;
  for (const PodTerm& term : booking.traits().anti_affinity) tally(anti_affinities_, term, sign);
}

const Booking& Ledger::book(std::string_view uid, Booking booking) {
  const auto [entry, added] = bookings_.try_emplace(std::string(uid));
  Booking& kept = entry->second;
  const NodeId earlier_node = kept.node;
  if (!added) {
    detach(kept);
    count_bound(kept, -1);
    if (!same_room(kept, booking)) note_freed(kept);
  }
  kept = std::move(booking);
  kept.uid = &entry->first;
  attach(kept);
  count_bound(kept, 1);
  if (!added) recycle_if_unused(earlier_node);
  return kept;
}

void Ledger::release(std::string_view uid, std::optional<Time> ended) {
  const auto found = bookings_.find(uid);
  if (found == bookings_.end()) return;
  const NodeId id = found->second.node;
  detach(found->second, ended);
  count_bound(found->second, -1);
  note_freed(found->second);
  bookings_.erase(found);
  recycle_if_unused(id);
}

std::span<const Booking* const> Ledger::sharing_affinity(std::string_view value) const {
  const auto found = affinities_.find(value);
  return found == affinities_.end() ? std::span<const Booking* const>{} : found->second;
}

bool Ledger::repels(const Pod& pod) const {
  return std::ranges::any_of(anti_affinities_, [&](const auto& each) {
    return each.first.selects(pod.ref.ns, pod.labels);
  });
}

void Ledger::set_claim(const std::string& key, std::optional<ClaimAccess> access) {
  claims_.erase(key);
  if (access) claims_[key] = *access;
}

std::optional<ClaimAccess> Ledger::claim_access(std::string_view key) const {
  const auto found = claims_.find(key);
  return found == claims_.end() ? std::nullopt : std::optional(found->second);
}

void Ledger::set_quotas(const Quotas& quotas) {
  quotas_.reset(quotas, std::bind_front(&Ledger::model_id, this));
  for (const Node& node : nodes_) quotas_.count(node, 1);
  freed_.everywhere = true;
}

void Ledger::set_teams(const Teams& teams) {
  teams_.reset(teams, std::bind_front(&Ledger::model_id, this));
  for (const Node& node : nodes_) teams_.count(node, 1);
}

void Ledger::note_freed(const Booking& booking) {
  mark_freed(booking.node);
  if ((booking.has_gpus() && quotas_.find(booking.ns) != nullptr) ||
      !booking.traits().sharing.affinity.empty())
    freed_.everywhere = true;
}

void Ledger::mark_freed(NodeId id) {
  if (!is_freed_[id]) freed_.nodes.push_back(id);
  is_freed_[id] = true;
}

Ledger::Freed Ledger::take_freed() {
  for (const NodeId id : freed_.nodes) is_freed_[id] = false;
  return std::exchange(freed_, {});
}

bool Ledger::empty() const {
  return bookings_.empty() && spare_ids_.size() + 1 == nodes_.size() && affinities_.empty() &&
         priorities_.empty() && anti_affinities_.empty() && movable_pods_ == 0;
}

}  // namespace cellshare
