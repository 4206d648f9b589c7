#include "scheduler/placement/feasibility.hpp"

#include "scheduler/placement/node_filters.hpp"

namespace cellshare {
namespace {

// kube-scheduler tries every waiting pod at least each five minutes.
constexpr auto kStandsFor = std::chrono::minutes(6);
constexpr auto kFreshFor = std::chrono::seconds(30);

}  // namespace

Feasibility::Feasibility(const Ledger& ledger, const PendingPod& pod, Evidence evidence, Time now)
    : ledger_(ledger),
      pod_(pod),
      evidence_(evidence),
      // A pod that didn't come when it was called is held back by something that we cannot see.
      needs_verdict_(evidence != Evidence::kCandidate &&
                     (pod.pod.constraints.opaque() || pod.misses > 0 || ledger.repels(pod.pod))),
      recent_(pod.verdict &&
              now - pod.verdict->given < (evidence == Evidence::kFresh ? kFreshFor : kStandsFor)) {}

Bookings Feasibility::must_go(NodeId id) const {
  Bookings pods;
  if (!needs_verdict_ || !pod_.verdict) return pods;
  const auto listed = pod_.verdict->unless_gone.find(id);
  if (listed == pod_.verdict->unless_gone.end()) return pods;
  for (const std::string& uid : listed->second) {
    const Booking* booking = ledger_.booking(uid);
    if (booking != nullptr && !booking->aside) pods.push_back(booking);
  }
  return pods;
}

std::optional<Reason> Feasibility::obstacle(NodeId id, bool clearing) const {
  if (evidence_ == Evidence::kCandidate) return std::nullopt;
  const Node& node = ledger_.node(id);
  if (!node.spec()) return Reason{Cause::kUnknownNode};
  if (auto reason = spec_obstacle(pod_.pod.constraints, *node.spec())) return reason;
  if (pod_.has_rejections && pod_.verdict->rejects(id, node)) return Reason{Cause::kOtherFilters};
  if (!needs_verdict_ || evidence_ == Evidence::kNone) return std::nullopt;
  if (recent_ && pod_.verdict->passes(id, node) && (clearing || must_go(id).empty()))
    return std::nullopt;
  return Reason{Cause::kUnverified};
}

Verdict verdict_from(const Ledger& ledger, const PendingPod& pod, std::span<const NodeId> passed,
                     bool whole, Time now) {
  const std::size_t count = ledger.nodes().size();
  Verdict verdict{now, ledger.revision(), std::vector<bool>(count), std::vector<bool>(count)};
  for (const NodeId id : passed) verdict.passed[id] = true;
  for (const NodeId id : ledger.all_nodes()) {
    if (verdict.passed[id]) continue;
    const Node& node = ledger.node(id);
    if (whole && !host_obstacle(pod.pod, node) &&
        !spec_obstacle(pod.pod.constraints, *node.spec())) {
      verdict.rejected[id] = true;
    } else if (pod.verdict) {  // its absence is no news
      verdict.passed[id] = pod.verdict->passes(id, node);
      verdict.rejected[id] = pod.verdict->rejects(id, node);
      if (const auto pods = pod.verdict->unless_gone.find(id);
          pods != pod.verdict->unless_gone.end())
        verdict.unless_gone.insert(*pods);
    }
  }
  return verdict;
}

}  // namespace cellshare
