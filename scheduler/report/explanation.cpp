#include "scheduler/report/explanation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "scheduler/policy/guarantees.hpp"
#include "scheduler/policy/order.hpp"
#include "scheduler/report/remedies.hpp"
#include "scheduler/report/teams.hpp"
#include "scheduler/report/why_there.hpp"

namespace cellshare {
namespace {

class Explainer {
 public:
  Explainer(Engine& engine, const Pod& pod, Time now)
      : state_(engine.state()),
        pod_(pod),
        waiting_(state_.pending(pod.ref.uid)),
        inquiry_(engine.inquire(pod.ref.uid, now)),
        result_{.pod = pod.ref, .request = describe_request(pod.request, pod.typed_models)} {}

  Explanation explain() {
    note_kept_room();
    list_misses();
    result_.fits_alone = !roomy_.empty();
    const auto [obstacle, placement] = inquiry_.outlook();
    if (placement) {
      Allocation allocation = allocation_of(pod_, ledger().node(placement->node), *placement);
      allocation.score = placement->score.terms();
      result_.place = describe_place(inquiry_, pod_, allocation, roomy_);
    }
    if (obstacle && (result_.fits_alone || obstacle->cause == Cause::kUnknownLevel))
      result_.remedies.push_back(job_remedy(*obstacle));
    if (!result_.fits_alone) suggest_remedies();
    if (pod_.has_preferences && pod_.gang.name.empty() && roomy_.size() > 1)
      result_.notes.emplace_back(
          "it has soft preferences, so kube-scheduler's own scores may choose another node");
    note_team();
    note_those_ahead();
    return std::move(result_);
  }

 private:
  const Ledger& ledger() const { return inquiry_.ledger(); }

  void note_kept_room() {
    const Booking* kept = ledger().booking(pod_.ref.uid);
    if (kept == nullptr || kept->phase != Phase::kNominated) return;
    result_.notes.push_back(
        fmt::format("room is being cleared for it on {}, by evicting other pods",
                    ledger().node(kept->node).spec()->name));
  }

  void list_misses() {
    const auto is_constraint = [](const Reason& each) {
      return each.cause >= Cause::kNodeSelector && each.cause <= Cause::kTaint;
    };
    for (const NodeId id : ledger().all_nodes()) {
      const std::vector<Reason> reasons = inquiry_.reasons(pod_, id);
      if (std::ranges::none_of(reasons, is_constraint)) allowed_.push_back(id);
      Explanation::Miss miss{ledger().node(id).spec()->name};
      for (const Reason& reason : reasons)
        miss.distance += miss.obstacles.emplace_back(describe(reason, pod_, miss.node)).distance;
      if (reasons.empty()) roomy_.push_back(id);
      if (!reasons.empty()) result_.misses.push_back(std::move(miss));
    }
    std::ranges::sort(result_.misses, {},
                      [](const auto& miss) { return std::tie(miss.distance, miss.node); });
  }

  void suggest_remedies() {
    auto& remedies = result_.remedies;
    std::ranges::move(smaller_requests(ledger(), pod_, allowed_), std::back_inserter(remedies));
    std::set<Cause> causes;
    bool waits = false;
    for (const auto& miss : result_.misses) {
      const Obstacle& first = miss.obstacles.front();
      if (miss.obstacles.size() == 1 && !first.remedy.empty() && causes.insert(first.cause).second)
        remedies.push_back(fmt::format("{} (for {})", first.remedy, miss.node));
      const NodeId id = ledger().find(miss.node);
      if (waits || !std::ranges::binary_search(allowed_, id) || first.distance > 1) continue;
      const auto pods = pods_in_the_way(inquiry_.trial(), pod_, id);
      waits = !pods.empty();
      if (waits)
        remedies.push_back(fmt::format("wait for {} to end on {}", name_some(pods), miss.node));
    }
    if (!remedies.empty()) return;
    const bool any_gpus = std::ranges::any_of(
        ledger().nodes(), [](const Node& node) { return !node.gpus().empty(); });
    remedies.emplace_back(
        any_gpus ? "no one change is enough; clear all that stands against the nearest miss, or "
                   "add a node"
                 : "no node has GPUs that cellshare manages; `cellshare doctor` says why");
  }

  std::string job_remedy(const Reason& reason) const {
    const Gang& gang = pod_.gang;
    switch (reason.cause) {
      case Cause::kNoPodGroup:
        return gang.group.kind <= GroupKind::kVolcano
                   ? fmt::format("create the PodGroup {}, which its gang's size comes from",
                                 gang.name)
                   : fmt::format(
                         "its gang's size comes from {}, which was not found; if it exists, run "
                         "`cellshare doctor`",
                         gang.group.key);
      case Cause::kGangInTurn:
        return fmt::format(
            "{} makes its other pods only once the first is placed; {}, or remove sharedgpu/gang",
            gang.group.key,
            gang.group.kind == GroupKind::kStatefulSet
                ? "make it again with podManagementPolicy: Parallel"
                : "give it startupPolicy: LeaderCreated and no exclusive topology");
      case Cause::kGangTooLarge:
        return fmt::format("lower the minimum of {} to {} pods or fewer", gang.name,
                           Gang::kLargest);
      case Cause::kGangSharesClaim:
        return fmt::format(
            "only one pod can mount the claim {}; give each member its own, or use ReadWriteMany",
            reason.subject);
      case Cause::kGangIncomplete:
        return fmt::format("create the rest of the gang {}: it has {} waiting, and needs {}",
                           gang.name, counted(reason.available, "member"), reason.asked);
      case Cause::kUnknownLevel:
        return fmt::format(
            "no node is in a level {}; set sharedgpu/group_level to {}, or to a node label's key",
            quote(reason.subject), fmt::join(reason.names, ", "));
      case Cause::kOverQuota:
        return "wait: its namespace's quota is being kept for a pod that is ahead in the queue";
      case Cause::kOverLimit:
        return "wait: its team's limit is being kept for a pod that is ahead in the queue";
      default:
        return fmt::format(
            "alone it would fit on {}, but {} has room for the gang {}, whose minimum is {}; "
            "wait, lower the minimum, or ask for less{}",
            counted(std::ssize(roomy_), "node"),
            gang.level.empty() ? "no set of nodes" : "no one " + gang.level, gang.name,
            waiting_->job->minimum, gang.level.empty() ? "" : ", or widen sharedgpu/group_level");
    }
  }

  void note_team() {
    std::ranges::move(describe_team(state_, pod_.ref.ns), std::back_inserter(result_.notes));
    if (!result_.fits_alone && pod_.may_preempt && waiting_ != nullptr &&
        Guarantees::may_be_owed(ledger(), *waiting_->job))
      result_.notes.emplace_back(
          "if it fits within the guarantee, it may evict borrowers of no higher priority once they "
          "have run for minRuntime, which is not tried here");
  }

  void note_those_ahead() {
    std::int64_t ahead = 0;
    for (const Job* job : FairQueue::forecast(state_)) {
      if (waiting_ == nullptr || job == waiting_->job) break;
      ahead += std::ssize(job->waiting);
    }
    if (ahead > 0)
      result_.notes.push_back(fmt::format("free room goes first to the {} ahead of it in the queue",
                                          counted(ahead, "pod")));
  }

  const State& state_;
  const Pod& pod_;
  const PendingPod* waiting_;
  Inquiry inquiry_;
  NodeSet allowed_;  // by the pod's own constraints
  NodeSet roomy_;    // by everything
  Explanation result_;
};

}  // namespace

Explanation explain_waiting(Engine& engine, const Pod& pod, Time now) {
  return Explainer(engine, pod, now).explain();
}

}  // namespace cellshare
