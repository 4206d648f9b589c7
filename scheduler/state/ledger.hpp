#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/text.hpp"
#include "scheduler/state/name_index.hpp"
#include "scheduler/state/node.hpp"
#include "scheduler/state/quota_book.hpp"

namespace cellshare {

// Every node, and what each pod has booked on it. It records; placement decides what fits.
class Ledger {
 public:
  // Stands for every name that the ledger doesn't know.
  static constexpr NodeId kUnknown = 0;

  // Where waiting pods may have gained room.
  struct Freed {
    NodeSet nodes;
    bool everywhere = false;  // a quota or a sharing rule has eased

    bool empty() const { return nodes.empty() && !everywhere; }
  };

  Ledger() = default;
  // Nodes point at the bookings.
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;

  NodeId find(std::string_view name) const { return ids_.find(name); }
  NodeSet find_all(std::span<const std::string_view> names) const { return ids_.find_all(names); }
  // Also for a node that is not described yet: its pods can be heard of first.
  NodeId find_or_add(std::string_view name);
  const Node& node(NodeId id) const { return nodes_[id]; }
  std::span<const Node> nodes() const { return nodes_; }
  // Those that are described, in order.
  const NodeSet& all_nodes() const { return described_; }
  // Model keys by ModelId.
  const std::vector<std::string>& models() const { return models_; }
  // Counts the changes to nodes' descriptions.
  std::uint64_t revision() const { return revision_; }

  // False if nothing changed.
  bool set_node(NodeSpec spec);
  // Its bookings stay until their pods go.
  void remove_node(std::string_view name);
  void measure(NodeId id, std::span<const GpuSample> samples, Time now,
               const UsageSettings& settings);

  const Booking* booking(std::string_view uid) const;
  const StringMap<Booking>& bookings() const { return bookings_; }
  // Replaces the pod's earlier booking, at the same address.
  const Booking& book(std::string_view uid, Booking booking);
  // Safe to repeat. `ended` as in Node::remove.
  void release(std::string_view uid, std::optional<Time> ended = std::nullopt);

  std::span<const Booking* const> sharing_affinity(std::string_view value) const;
  // Whether any bound pod has a lower priority.
  bool has_priority_below(int priority) const {
    return !priorities_.empty() && priorities_.begin()->first < priority;
  }
  bool has_movable_pods() const { return movable_pods_ > 0; }
  // Whether a bound pod's anti-affinity keeps this pod off some nodes.
  bool repels(const Pod& pod) const;

  // By "NAMESPACE/NAME".
  void set_claim(const std::string& key, std::optional<ClaimAccess> access);
  std::optional<ClaimAccess> claim_access(std::string_view key) const;

  void set_quotas(const Quotas& quotas);
  const QuotaBook& quotas() const { return quotas_; }
  // set_quotas must follow.
  void set_teams(const Teams& teams);
  const TeamBook& teams() const { return teams_; }
  void set_time(Time now) { teams_.set_time(now); }

  bool has_freed() const { return !freed_.empty(); }
  // Since the last call.
  Freed take_freed();

  // Whether it knows of no pod and no node.
  bool empty() const;

 private:
  friend class Trial;

  ModelId model_id(std::string_view model);
  void describe(NodeId id, std::shared_ptr<const NodeSpec> spec, std::span<const ModelId> models);
  void attach(Booking& booking);
  void detach(const Booking& booking, std::optional<Time> ended = std::nullopt);
  void count_bound(const Booking& booking, int sign);
  void note_freed(const Booking& booking);
  void mark_freed(NodeId id);
  void recycle_if_unused(NodeId id);

  std::vector<Node> nodes_{1};
  NodeSet described_;
  std::uint64_t revision_ = 0;
  std::vector<bool> is_freed_ = {false};
  Freed freed_;
  NodeSet spare_ids_;
  NameIndex ids_;
  StringMap<Booking> bookings_;
  std::vector<std::string> models_;
  StringMap<Bookings> affinities_;
  std::map<int, int> priorities_;  // these three count bound pods
  std::map<PodTerm, int> anti_affinities_;
  int movable_pods_ = 0;
  StringMap<ClaimAccess> claims_;
  TeamBook teams_;
  QuotaBook quotas_{teams_};
};

}  // namespace cellshare
