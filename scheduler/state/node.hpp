#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "scheduler/model/node_spec.hpp"
#include "scheduler/model/reason.hpp"
#include "scheduler/state/booking.hpp"
#include "scheduler/state/live_use.hpp"
#include "scheduler/state/node_summary.hpp"

namespace cellshare {

// The best that the links among a node's wholly free GPUs offer to a set of one size.
struct BestLinks {
  int count = 0;
  int score = 0;
  int weakest = 0;
  int boundaries = 0;
  int severed = 0;
};

// A node with its bookings. Every figure is recounted from the bookings on each change, so that
// none can drift, and bookings outlive any change of the hardware's description.
class Node {
 public:
  // Null while the node is known only as the name on some pods.
  const std::shared_ptr<const NodeSpec>& spec() const { return spec_; }
  // The ledger's revision when what kube-scheduler judges of it last changed.
  std::uint64_t revision() const { return revision_; }
  std::span<const Device> gpus() const { return gpus_; }
  std::span<const Booking* const> bookings() const { return bookings_; }
  const LiveUse& live_use(int gpu) const { return live_[gpu]; }
  const NodeSummary& summary() const { return summary_; }

  // A GPU is its UUID. The index counts only for a grant that has none.
  std::optional<int> position_of(const GpuGrant& grant) const;
  // Whether the pod could be on any of the GPUs.
  bool is_unresolved(const Booking& booking) const;
  // Whether a plugin gives it GPUs that are ours, and we have none booked for it.
  bool is_unbooked(const Booking& booking) const;
  // Why it takes no GPU pod at all.
  std::optional<Cause> closed() const { return closed_; }
  // Whether it has pods on GPUs that kubelet takes to be free.
  bool shares_gpus() const;

  const Resources& free_host() const { return free_host_; }
  // As kube-scheduler sees it.
  const Resources& free_host_with_kept() const { return summary_.kept ? with_kept_ : free_host_; }
  // It must have that many GPUs wholly free. Remembered until they change.
  const BestLinks& best_links(int count) const;

  void describe(std::shared_ptr<const NodeSpec> spec, std::span<const ModelId> models,
                std::uint64_t revision);
  void add(Booking* booking);
  // `ended` is given for a pod that may have run, and so may still show in measurements.
  void remove(const Booking* booking, std::optional<Time> ended = std::nullopt);
  // One sample for each GPU. True if more memory is now on offer.
  bool measure(std::span<const GpuSample> samples, Time now, const UsageSettings& settings);

 private:
  void resolve(Grant& grant) const;
  void recount_host();
  void recount();

  alignas(64) NodeSummary summary_;
  mutable std::vector<BestLinks> best_links_;
  mutable GpuMask linked_;  // the GPUs that were wholly free for those
  std::optional<Cause> closed_ = Cause::kUnknownNode;
  std::uint64_t revision_ = 0;
  Resources free_host_;
  Resources with_kept_;
  std::vector<Device> gpus_;
  std::shared_ptr<const NodeSpec> spec_;
  std::vector<LiveUse> live_;
  std::vector<Booking*> bookings_;
  Time settled_before_;  // pods placed by then show in the last measurement
};

}  // namespace cellshare
