#pragma once

#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "scheduler/actions/effects.hpp"
#include "scheduler/model/node_spec.hpp"
#include "scheduler/state/booking.hpp"
#include "scheduler/state/live_use.hpp"

namespace cellshare {

// What the engine is told of the cluster.
namespace event {

struct Configured {
  Rules rules;
};

struct NodeChanged {
  NodeSpec spec;
};

// Its bookings stay until their pods go.
struct NodeRemoved {
  std::string name;
};

// One sample for each GPU. It is ignored if the node has changed since.
struct Measured {
  std::shared_ptr<const NodeSpec> node;
  std::vector<GpuSample> samples;
  const UsageSettings* settings;
};

// An object that gives gangs their size; no size once it is deleted.
struct GroupChanged {
  std::string key;
  std::optional<GroupSize> size;

  bool operator==(const GroupChanged&) const = default;
};

// A PersistentVolumeClaim, as "NAMESPACE/NAME"; no access if it is deleted or open to all.
struct ClaimChanged {
  std::string key;
  std::optional<ClaimAccess> access;

  bool operator==(const ClaimChanged&) const = default;
};

// What a ResourceQuota, as "NAMESPACE/NAME", allows; nothing if it limits no GPUs.
struct QuotaChanged {
  std::string key;
  std::optional<std::int64_t> share;

  bool operator==(const QuotaChanged&) const = default;
};

// A ResourceSlice, by name; no node if it is deleted or has no GPUs.
struct SliceChanged {
  std::string key;
  std::string node;
  std::string driver;

  bool operator==(const SliceChanged&) const = default;
};

// The watch shows a pod without a node.
struct PodPending {
  Pod pod;
  bool names_our_scheduler = true;
  bool waits = false;  // although kube-scheduler may have yet to try it
};

// It cannot be scheduled for now, whatever room there is.
struct PodWithdrawn {
  std::string uid;
};

// The watch, or with `assumed` a reply that may be older than the watch, shows it bound.
struct PodBound {
  std::string uid;
  std::string node;
  Booking booking;                                 // in the phase kBound
  std::optional<std::chrono::seconds> grace_left;  // if it is being deleted
  bool assumed = false;
  bool settled = false;         // it has been running for a while, and so shows in measurements
  std::chrono::seconds age{0};  // since it was bound
};

// A pod that was running before this process started.
struct RequestRecalled {
  Request request;
};

struct PodSucceeded {
  std::string uid;
  Gang gang;  // if it is a member
  std::string controller;
};

// It has failed or has been deleted.
struct PodGone {
  std::string uid;
};

// The answer to Reread, if the pod exists and has no node.
struct PodStillUnbound {
  std::string uid;
};

struct BindSucceeded {
  std::string uid;
};

// The Binding did not land, and no longer can.
struct BindFailed {
  std::string uid;
};

// kube-scheduler has stopped waiting for a member's bind.
struct BindAbandoned {
  std::string uid;
};

struct PreemptionEnded {
  effect::Preempt preemption;
  std::size_t evicted = 0;  // of the victims, in order
  std::set<std::string> protected_uids;
};

// The pods that have left their GPUs idle for evictIdleAfter, by a fresh measurement.
struct PodsIdle {
  std::set<std::string> uids;
};

// Another replica may be placing pods.
struct TermEnded {};

// No earlier leader's Binding can still land.
struct TermBegan {};

}  // namespace event

using Event =
    std::variant<event::Configured, event::NodeChanged, event::NodeRemoved, event::Measured,
                 event::GroupChanged, event::ClaimChanged, event::QuotaChanged, event::SliceChanged,
                 event::PodPending, event::PodWithdrawn, event::PodBound, event::RequestRecalled,
                 event::PodSucceeded, event::PodGone, event::PodStillUnbound, event::BindSucceeded,
                 event::BindFailed, event::BindAbandoned, event::PreemptionEnded, event::PodsIdle,
                 event::TermEnded, event::TermBegan>;

}  // namespace cellshare
