#include "scheduler/report/diagnosis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "scheduler/report/causes.hpp"
#include "scheduler/report/in_the_way.hpp"
#include "scheduler/report/remedies.hpp"

namespace cellshare {
namespace {

// The server holds the engine meanwhile, so the searches are bounded.
constexpr int kMostNodesToWaitFor = 32;
constexpr std::size_t kMostKindsOfMember = 4;

std::vector<std::string> without_strangers(std::vector<std::string> pods, const std::string& ns) {
  const auto hidden = static_cast<std::int64_t>(
      std::erase_if(pods, [&](const std::string& each) { return !each.starts_with(ns + '/'); }));
  if (hidden > 0) {
    pods.push_back(counted(hidden, "pod") +
                   (hidden == 1 ? " of another namespace" : " of other namespaces"));
  }
  return pods;
}

bool names_pods(Cause cause) {
  return cause != Cause::kNoSuchModel && !is_over_allowance(cause);
}

bool is_only_kept(const Explanation::Miss& miss) {
  return miss.obstacles.size() == 1 && miss.obstacles.front().cause == Cause::kReserved;
}

void append(std::vector<std::string>& texts, std::vector<std::string> more) {
  std::ranges::move(more, std::back_inserter(texts));
}

}  // namespace

Diagnoser::Diagnoser(const SharedEngine::Lock& engine, const Pod& pod, Time now, Audience audience)
    : engine_(engine),
      pod_(pod),
      now_(now),
      audience_(audience),
      waiting_(engine->state().pending(pod.ref.uid)),
      phase_(engine->state().phase(pod.ref.uid)),
      inquiry_(engine->inquire(pod.ref.uid, now)) {
  list_misses();
}

void Diagnoser::list_misses() {
  const auto is_constraint = [](const Reason& each) {
    return each.cause >= Cause::kNodeSelector && each.cause <= Cause::kTaint;
  };
  for (const NodeId id : ledger().all_nodes()) {
    const std::vector<Reason> reasons = inquiry_.reasons(pod_, id);
    if (std::ranges::none_of(reasons, is_constraint)) allowed_.push_back(id);
    if (reasons.empty()) {
      roomy_.push_back(id);
      continue;
    }
    Explanation::Miss& miss = misses_.emplace_back(Explanation::Miss{name_of(id)});
    for (const Reason& reason : reasons)
      miss.distance += miss.obstacles.emplace_back(describe(reason, pod_, miss.node)).distance;
    if (is_only_kept(miss)) miss.distance = -1;  // it lacks nothing
  }
  std::ranges::sort(misses_, {},
                    [](const auto& miss) { return std::tie(miss.distance, miss.node); });
}

std::vector<std::string> Diagnoser::remedies() {
  std::vector<std::string> found = smaller_requests(ledger(), pod_, allowed_);
  std::set<Cause> causes;
  int tries_left = needs_others() ? 0 : kMostNodesToWaitFor;
  for (const auto& miss : misses_) {
    const Obstacle& first = miss.obstacles.front();
    if (miss.obstacles.size() == 1 && !first.remedy.empty() && causes.insert(first.cause).second) {
      found.push_back(is_over_allowance(first.cause)
                          ? first.remedy
                          : fmt::format("{} (for {})", first.remedy, miss.node));
    }
    if (tries_left == 0 || first.distance > 1) continue;
    const NodeId id = ledger().find(miss.node);
    if (!std::ranges::binary_search(allowed_, id)) continue;
    --tries_left;
    auto pods = pods_in_the_way(inquiry_, pod_, id);
    if (pods.empty()) continue;
    tries_left = 0;
    found.push_back(fmt::format("wait for {} to end on {}", name_pods(std::move(pods)), miss.node));
  }
  append(found, wait_of_gang());
  return found;
}

bool Diagnoser::needs_others() const {
  return waiting_ != nullptr && waiting_->job != nullptr && waiting_->job->starts_together();
}

std::string Diagnoser::name_pods(std::vector<std::string> pods) const {
  return name_some(audience_ == Audience::kNamespace
                       ? without_strangers(std::move(pods), pod_.ref.ns)
                       : std::move(pods));
}

// One remedy or none. Room for one member would not start it.
std::vector<std::string> Diagnoser::wait_of_gang() {
  if (!needs_others() || phase_ == Phase::kNominated) return {};
  NodeSet nearest = roomy_;
  std::ranges::sort(nearest, {}, [&](NodeId id) { return std::tie(name_of(id)); });
  for (const auto& miss : misses_) {
    const NodeId id = ledger().find(miss.node);
    if (miss.obstacles.front().distance <= 1 && std::ranges::binary_search(allowed_, id))
      nearest.push_back(id);
  }
  auto pods = pods_in_gangs_way(inquiry_, *waiting_->job, nearest);
  if (pods.empty()) return {};
  return {fmt::format("wait for {} to end, which makes room for the whole gang",
                      name_pods(std::move(pods)))};
}

Diagnosis Diagnoser::of_nearest_miss() {
  if (misses_.empty()) {
    return {std::string(cause_name(Cause::kNotManaged)),
            "the cluster has no node",
            {"add a node with GPUs"}};
  }
  const Explanation::Miss& nearest = misses_.front();
  const NodeId id = ledger().find(nearest.node);
  Diagnosis found{std::string(cause_name(nearest.obstacles.front().cause))};
  if (is_only_kept(nearest)) {
    Bookings kept;
    std::ranges::copy_if(ledger().node(id).bookings(), std::back_inserter(kept),
                         [](const Booking* each) { return is_kept(each->phase); });
    found = diagnose_kept_room(nearest.node, kept);
  } else {
    std::vector<std::string> details;
    for (Reason& reason : inquiry_.reasons(pod_, id)) {
      if (names_pods(reason.cause)) reason.names = without_strangers(reason.names, pod_.ref.ns);
      details.push_back(describe(reason, pod_, nearest.node).detail);
    }
    found.cause =
        fmt::format("{} {}: {}", kFitsNowhere, nearest.node, fmt::join(details, "; also, "));
  }
  append(found.remedies, remedies());
  if (!found.remedies.empty()) return found;
  const bool any_gpus =
      std::ranges::any_of(ledger().nodes(), [](const Node& node) { return !node.gpus().empty(); });
  found.remedies.emplace_back(
      any_gpus ? "no one change is enough; clear all that stands against the nearest miss, or "
                 "add a node"
               : "no node has GPUs that cellshare manages; `cellshare doctor` says why");
  return found;
}

std::optional<Diagnosis> Diagnoser::of_budget() const {
  const auto& by_job = engine_.sidelines().protected_pods;
  const auto listed = by_job.find(waiting_->job->id);
  if (listed == by_job.end()) return std::nullopt;
  std::vector<std::string> pods;
  for (const std::string& uid : listed->second) {
    const Booking* pod = ledger().booking(uid);
    if (pod != nullptr &&
        (waiting_->job->is_gang || std::ranges::binary_search(allowed_, pod->node)))
      pods.push_back(pod->full_name());
  }
  if (pods.empty()) return std::nullopt;
  return Diagnosis{wait_reason::kBudget,
                   "it could start by evicting other pods, but a disruption budget protects " +
                       name_some(without_strangers(std::move(pods), pod_.ref.ns)),
                   {"wait until that PodDisruptionBudget allows an eviction, or have its owner "
                    "loosen it"}};
}

// A member that fits nowhere, if the gang cannot do without those like it.
std::optional<Diagnosis> Diagnoser::of_other_member() {
  const Job& job = *waiting_->job;
  std::map<std::size_t, int> alike;
  std::vector<const PendingPod*> kinds;
  for (const auto& [turn, member] : job.waiting) {
    const bool is_first = alike[member->shape]++ == 0 && member->shape != waiting_->shape;
    if (member != waiting_ && (is_first || member->has_rejections)) kinds.push_back(member);
  }
  // By name, which a copy of the cluster can do too.
  std::ranges::sort(kinds, {}, [](const PendingPod* each) { return std::tie(each->pod.ref.name); });
  kinds.resize(std::min(kinds.size(), kMostKindsOfMember));
  for (const PendingPod* member : kinds) {
    if (std::ssize(job.waiting) - alike[member->shape] >= job.needed()) continue;
    Diagnoser other(engine_, member->pod, now_, audience_);
    if (!other.roomy_.empty()) continue;
    Diagnosis found = other.of_nearest_miss();
    const std::string& name = member->pod.ref.name;
    found.cause = fmt::format("its gang cannot start without {}: {}", name, found.cause);
    for (std::string& remedy : found.remedies) remedy = fmt::format("for {}: {}", name, remedy);
    return found;
  }
  return std::nullopt;
}

Diagnosis Diagnoser::of_gang_without_room(const Reason& obstacle) {
  if (auto of_member = of_other_member()) return std::move(*of_member);
  Trial& trial = inquiry_.trial();
  const std::size_t before = trial.mark();
  set_aside_reservations(trial, engine_->state());
  const bool is_kept_out = trial.mark() > before && !inquiry_.outlook().obstacle;
  trial.roll_back(before);
  if (is_kept_out) return diagnose_kept_room("", {});
  if (is_over_allowance(obstacle.cause)) {
    Obstacle over = describe_allowance(obstacle, pod_.ref.ns);
    return {std::string(cause_name(obstacle.cause)),
            fmt::format("the {} of its gang together {}",
                        counted(waiting_->job->needed(), "member"), over.detail),
            {std::move(over.remedy), "lower the gang's minimum, or ask for less"}};
  }
  Diagnosis found = diagnose_job(obstacle, pod_.gang, waiting_->job->minimum, std::ssize(roomy_));
  append(found.remedies, wait_of_gang());
  return found;
}

// Only kube-scheduler can be in the way.
Diagnosis Diagnoser::of_free_room() const {
  const Job& job = *waiting_->job;
  const PendingPod* refused = nullptr;
  for (const auto& [turn, member] : job.waiting) {
    const Pod& pod = member->pod;
    const bool is_suspect = pod.refused && pod.constraints.opaque() && !member->verdict;
    if ((member == waiting_ || job.starts_together()) && (is_suspect || member->misses > 0) &&
        (refused == nullptr || member == waiting_))
      refused = member;
  }
  if (refused != nullptr) {
    const std::string& name = refused->pod.ref.name;
    return {std::string(cause_name(Cause::kOtherFilters)),
            "there is room, but one of kube-scheduler's own filters refuses " +
                (job.is_gang ? "its gang's member " + name : "it"),
            {fmt::format("read the FailedScheduling event of {}, and check its volumes, resource "
                         "claims, pod affinity and spread",
                         job.is_gang ? name : "the pod")}};
  }
  if (job.is_gang && now_ < job.rest_until)
    return diagnose_job({Cause::kGangForming}, pod_.gang, job.minimum, 0);
  return diagnose_called(name_of(placement_ ? placement_->node : roomy_.front()));
}

Diagnosis Diagnoser::diagnose() {
  if (waiting_ == nullptr || waiting_->job == nullptr)
    return roomy_.empty() ? of_nearest_miss() : diagnose_called(name_of(roomy_.front()));
  const auto [obstacle, placement] = inquiry_.outlook();
  placement_ = placement;
  const Cause of_job = obstacle ? obstacle->cause : Cause::kUnknownNode;
  const bool is_malformed = of_job >= Cause::kNoPodGroup && of_job <= Cause::kGangIncomplete;
  if (is_malformed || (is_over_allowance(of_job) && obstacle->asked == 0 && !roomy_.empty())) {
    Diagnosis found = diagnose_job(*obstacle, pod_.gang, waiting_->job->minimum, 0);
    if (roomy_.empty()) append(found.remedies, remedies());
    return found;
  }
  if (!obstacle && !roomy_.empty()) return of_free_room();

  // Each new try at a protected pod nominates the job for a moment, so the budget goes first.
  std::optional<Diagnosis> found = of_budget();
  if (!found && phase_ == Phase::kNominated) {
    found = Diagnosis{wait_reason::kPreempting,
                      "room is being cleared for it, and the evicted pods have yet to end",
                      {"wait for their grace period to pass"}};
  }
  if (!found && !roomy_.empty()) return of_gang_without_room(*obstacle);
  if (!found) {
    found = of_nearest_miss();
    if (needs_others() && found->cause.starts_with(kFitsNowhere)) {
      found->cause = fmt::format("its gang needs room for {} at once, and {}",
                                 counted(waiting_->job->needed(), "member"), found->cause);
    }
    return std::move(*found);
  }
  if (roomy_.empty()) append(found->remedies, remedies());
  return std::move(*found);
}

Diagnosis diagnose_called(const std::string& node) {
  return {wait_reason::kItsTurn,
          fmt::format("kube-scheduler has yet to try it on the room that is free on {}", node),
          {"if that lasts for more than a minute, run `cellshare doctor`"}};
}

const Diagnosis* better_told(const Sidelines& sidelines, const std::string& uid,
                             const Diagnosis& seen) {
  const auto told = sidelines.told.find(uid);
  return told != sidelines.told.end() && knows_better(told->second, seen) ? &told->second : nullptr;
}

}  // namespace cellshare
