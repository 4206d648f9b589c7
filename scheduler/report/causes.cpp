#include "scheduler/report/causes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantity.hpp"
#include "base/text.hpp"

namespace cellshare {
namespace {

std::pair<std::string, std::string> cause_and_remedy(const Reason& reason, const Gang& gang,
                                                     int minimum, std::int64_t roomy) {
  switch (reason.cause) {
    case Cause::kNoPodGroup:
      if (gang.group.kind <= GroupKind::kVolcano) {
        return {fmt::format("its PodGroup {} was not found", gang.name),
                fmt::format("create the PodGroup {}, which its gang's size comes from", gang.name)};
      }
      return {"the controller that gives its gang's size was not found",
              fmt::format("its gang's size comes from {}, which was not found; if it exists, run "
                          "`cellshare doctor`",
                          gang.group.key)};
    case Cause::kGangInTurn:
      return {"its gang can never be complete, as its controller makes the pods in turn",
              fmt::format("{} makes its other pods only once the first is placed; {}, or remove "
                          "sharedgpu/gang",
                          gang.group.key,
                          gang.group.kind == GroupKind::kStatefulSet
                              ? "make it again with podManagementPolicy: Parallel"
                              : "give it startupPolicy: LeaderCreated and no exclusive topology")};
    case Cause::kGangTooLarge:
      return {
          "its gang's minimum is above cellshare's limit",
          fmt::format("lower the minimum of {} to {} pods or fewer", gang.name, Gang::kLargest)};
    case Cause::kGangSharesClaim:
      return {"its gang's members share a ReadWriteOncePod volume claim",
              fmt::format("only one pod can mount the claim {}; give each member its own, or use "
                          "ReadWriteMany",
                          reason.subject)};
    case Cause::kGangIncomplete:
      return {fmt::format("its gang has {} of the {} that must start together", reason.available,
                          counted(reason.asked, "member")),
              fmt::format("create the rest of the gang {}: it has {} waiting, and needs {}",
                          gang.name, counted(reason.available, "member"), reason.asked)};
    case Cause::kUnknownLevel:
      return {"sharedgpu/group_level names no level that the cluster has",
              fmt::format("no node is in a level {}; set sharedgpu/group_level to {}, or to a node "
                          "label's key",
                          quote(reason.subject), fmt::join(reason.names, ", "))};
    case Cause::kOverQuota:
    case Cause::kOverLimit: {
      const char* what = reason.cause == Cause::kOverQuota ? "namespace's quota" : "team's limit";
      return {fmt::format("what is left of its {} is kept for a pod that has waited longer", what),
              fmt::format("wait: its {} is being kept for a pod that is ahead in the queue", what)};
    }
    case Cause::kGangForming:
      return {
          "not all of its gang's members passed kube-scheduler's filters in time, so the gang "
          "rests before its next try",
          "read the FailedScheduling events of the other members"};
    default: {
      const std::string scope = gang.level.empty() ? "no set of nodes" : "no one " + gang.level;
      return {fmt::format("{} has room for the {} of its gang together", scope,
                          counted(minimum, "member")),
              fmt::format("alone it would fit on {}, but {} has room for the gang {}, whose "
                          "minimum is {}; wait, lower the minimum, or ask for less{}",
                          counted(roomy, "node"), scope, gang.name, minimum,
                          gang.level.empty() ? "" : ", or widen sharedgpu/group_level")};
    }
  }
}

bool is_among(const Diagnosis& diagnosis, std::initializer_list<Cause> causes) {
  return std::ranges::count(causes, diagnosis.reason, cause_name) > 0;
}

}  // namespace

Diagnosis diagnose_unqueued(const Pod& pod, const Diversion& diversion) {
  if (!pod.problem.empty()) {
    return {"invalid_request",
            "its GPU request is invalid: " + pod.problem,
            {"correct its request: " + pod.problem}};
  }
  Diagnosis found;
  if (diversion.gate.starts_with("kueue.x-k8s.io/")) {
    found = {"other_gate",
             "Kueue has not admitted it, so it is behind the gate " + diversion.gate,
             {fmt::format("run `kubectl describe workloads -n {}`, which says what Kueue waits for",
                          pod.ref.ns)}};
  } else if (!diversion.gate.empty()) {
    found = {"other_gate",
             fmt::format("it is behind the gate {}, so no scheduler tries it", diversion.gate),
             {"have whoever set that gate remove it from spec.schedulingGates"}};
  } else {
    found = {"other_scheduler",
             fmt::format("it names the scheduler {}, which gives it no GPU", diversion.scheduler)};
  }
  if (!diversion.scheduler.empty()) {
    found.remedies.push_back(
        fmt::format("set schedulerName: {}, or install the webhook", diversion.our_scheduler));
  }
  return found;
}

Diagnosis diagnose_job(const Reason& reason, const Gang& gang, int minimum, std::int64_t roomy) {
  auto [cause, remedy] = cause_and_remedy(reason, gang, minimum, roomy);
  return {std::string(cause_name(reason.cause)), std::move(cause), {std::move(remedy)}};
}

Diagnosis diagnose_kept_room(const std::string& where, const Bookings& kept) {
  std::int64_t share = 0;
  for (const Booking* each : kept) {
    for (const Grant& grant : each->gpus) share += grant.share;
  }
  const auto is_vacant = [](const Booking* each) { return each->phase == Phase::kVacant; };
  const bool replaces = !kept.empty() && std::ranges::all_of(kept, is_vacant);
  return {std::string(cause_name(Cause::kReserved)),
          fmt::format("the free room{} is kept for {}{}", where.empty() ? "" : " on " + where,
                      replaces ? "the replacement of a gang's lost member or of a moved pod"
                               : "a job that is ahead in the queue",
                      share == 0 ? ""
                                 : fmt::format(", which needs {} GPU{} there", format_milli(share),
                                               share == kWholeGpu ? "" : "s")),
          {"wait for that job to start, or go ahead of it with a higher priorityClassName"}};
}

bool is_held_back(const Diagnosis& told) {
  using enum Cause;
  return is_among(told,
                  {kReserved, kOtherFilters, kOverQuota, kOverLimit, kGangNoRoom, kGangForming});
}

bool knows_better(const Diagnosis& told, const Diagnosis& seen) {
  using enum Cause;
  if (told.reason == wait_reason::kBudget) {
    return is_among(seen, {kOverQuota, kOverLimit, kNoShare, kNoMemory, kSharingRule, kReserved,
                           kGangNoRoom, kCpu, kHostMemory, kPods, kResource, kHostPort});
  }
  // Lost members' places and kube-scheduler's verdicts are only in the server's memory.
  const bool is_unsure =
      seen.reason == wait_reason::kItsTurn || is_among(seen, {kReserved, kOtherFilters});
  return is_unsure && is_held_back(told);
}

std::string in_one_text(const Diagnosis& diagnosis) {
  std::string text = fmt::format("Why it waits: {}. What to do:", diagnosis.cause);
  for (std::size_t number = 0; number < diagnosis.remedies.size(); ++number) {
    if (diagnosis.remedies.size() > 1) text += fmt::format(" ({})", number + 1);
    text += fmt::format(" {}.", diagnosis.remedies[number]);
  }
  return text;
}

}  // namespace cellshare
