#include "scheduler/engine/inquiry.hpp"

#include <algorithm>

#include "scheduler/placement/node_filters.hpp"
#include "scheduler/policy/start.hpp"

namespace cellshare {

Inquiry::Inquiry(State& state, const Scoring& scoring, std::string_view uid, Time now)
    : state_(state), scoring_(scoring), now_(now), pod_(state.pending(uid)), statement_(state) {
  statement_.set_aside(state.ledger().booking(uid));
  if (pod_ == nullptr || pod_->job == nullptr || is_committed(state.phase(uid))) {
    pod_ = nullptr;
    return;
  }
  Job& job = *pod_->job;
  unit_ = {&job, {pod_}, static_cast<std::size_t>(job.needed())};
  for (const auto& [turn, other] : job.waiting) {
    if (job.starts_together() && other != pod_) unit_.members.push_back(other);
  }
  set_aside_own(statement_, unit_);
  set_aside_later(statement_, state, job);
}

std::optional<Reason> Inquiry::constraint_obstacle(const Pod& pod, NodeId id) const {
  return pod_ == nullptr ? spec_obstacle(pod.constraints, *ledger().node(id).spec())
                         : Feasibility(ledger(), *pod_, Evidence::kNone, now_).obstacle(id);
}

std::vector<Reason> Inquiry::reasons(const Pod& pod, NodeId id) const {
  const Node& node = ledger().node(id);
  std::vector<Reason> found;
  auto of_gpus = Fit(ledger(), pod).reason(node);
  auto of_host = host_obstacle(pod, node);
  // Kept room is not to blame for what would be lacking anyway.
  if (of_gpus && (!of_host || of_gpus->cause != Cause::kReserved))
    found.push_back(std::move(*of_gpus));
  if (auto reason = constraint_obstacle(pod, id)) found.push_back(std::move(*reason));
  if (of_host) found.push_back(std::move(*of_host));
  return found;
}

std::vector<std::optional<Cause>> Inquiry::causes(const Pod& pod,
                                                  std::span<const NodeId> nodes) const {
  const Fit fit(ledger(), pod);
  std::vector<std::optional<Cause>> found;
  found.reserve(nodes.size());
  for (const NodeId id : nodes) {
    const auto cause = fit.cause(ledger().node(id));
    const auto rest = cause && cause != Cause::kReserved ? std::vector<Reason>{} : reasons(pod, id);
    found.push_back(rest.empty() ? cause : rest.front().cause);
  }
  return found;
}

std::vector<Placement> Inquiry::ranking(const Pod& pod, std::span<const NodeId> nodes) const {
  const Placer placer(ledger(), pod, scoring_);
  std::vector<Placement> placements;
  for (const NodeId id : nodes) {
    if (auto placement = placer.on(id)) placements.push_back(std::move(*placement));
  }
  std::ranges::sort(placements, {},
                    [](const Placement& each) { return std::pair(each.score.rank(), each.node); });
  return placements;
}

std::optional<Reason> Inquiry::job_obstacle() const {
  if (pod_ == nullptr) return std::nullopt;
  const Job& job = *pod_->job;
  if (auto obstacle = start_obstacle(state_, job)) return obstacle;
  if (job.seated) return Reason{Cause::kGangForming};
  return job.is_gang ? job.obstacle : std::nullopt;
}

Inquiry::Outlook Inquiry::outlook() {
  if (pod_ == nullptr) return {};
  if (auto obstacle = start_obstacle(state_, *pod_->job)) return {obstacle};
  const std::size_t before = statement_.mark();
  Outlook outlook{place_job(statement_, unit_, {scoring_, now_, Evidence::kNone}).obstacle};
  for (const auto& [pod, placement] : statement_.seats(before)) {
    if (pod == pod_) outlook.placement = placement;
  }
  statement_.roll_back(before);
  return outlook;
}

}  // namespace cellshare
