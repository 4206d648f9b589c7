#include "scheduler/report/wording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "annotations/keys.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"

namespace cellshare {
namespace {

double missing_part(std::int64_t asked, std::int64_t there) {
  return asked <= 0
             ? 1
             : std::clamp(1 - static_cast<double>(there) / static_cast<double>(asked), 0.0, 1.0);
}

Obstacle of_quota(const Reason& reason, const Pod& pod) {
  Obstacle found = describe_allowance(reason, pod.ref.ns);
  const bool by_exclusion = !pod.request.sharing.exclusion.empty();
  if (reason.subject == "share" && reason.asked > pod.request.total_share()) {
    found.detail += by_exclusion ? ", since a GPU that is closed to others counts whole"
                                 : ", counting the part of the memory that it asks for";
  }
  return found;
}

Obstacle of_gpus(const Reason& reason, const Pod& pod, const Demand& demand) {
  const auto too_few = [&](const char* words, double distance) {
    return Obstacle{.detail = fmt::format(
                        "asked for {}{}; {} {}",
                        counted(demand.count, demand.share == kWholeGpu ? "whole GPU" : "GPU"),
                        pod.request.models.empty() ? "" : " of that model", words, reason.gpus),
                    .distance = distance + missing_part(demand.count, reason.gpus)};
  };
  const double distance = missing_part(reason.asked, reason.available);
  const std::string where =
      demand.count == 1 ? "one GPU" : fmt::format("each of {} GPUs", demand.count);
  switch (reason.cause) {
    case Cause::kTooFewGpus:
      return too_few("it has", 2);
    case Cause::kUnhealthy:
      return too_few("healthy and not in MIG mode:", 1);
    case Cause::kGpuTooSmall:
      return {.detail = fmt::format("asked for {} of GPU memory; its GPUs have {}",
                                    format_bytes(reason.asked), format_bytes(reason.available)),
              .distance = 2 + distance};
    case Cause::kNoShare:
      if (demand.share == 0) return too_few("not held whole by another pod:", 0);
      if (demand.share == kWholeGpu && (demand.count > 1 || reason.available == kWholeGpu))
        return too_few("wholly free:", 0);
      return {
          .detail = fmt::format("asked for a share of {}; the most that is free on {} is {}",
                                format_milli(reason.asked), where, format_milli(reason.available)),
          .distance = distance};
    default:
      return {
          .detail = fmt::format(
              "asked for {} of GPU memory{}; the most that is free beside enough share{} is {}{}",
              format_bytes(reason.asked),
              demand.states_memory() ? "" : ", in proportion to the share",
              demand.count == 1 ? "" : " on " + where, format_bytes(reason.available),
              reason.foreign_bytes > 0
                  ? fmt::format(", as unbooked work uses {}", format_bytes(reason.foreign_bytes))
                  : ""),
          .distance = distance};
  }
}

Obstacle of_containers(const Reason& reason) {
  const bool of_share = reason.cause == Cause::kNoShare;
  std::vector<std::string> free(reason.free_on_each.size());
  std::ranges::transform(reason.free_on_each, free.begin(), of_share ? format_milli : format_bytes);
  return {.detail = fmt::format(
              "each container would fit, but not all together; the {} free on its GPUs is {}",
              of_share ? "share" : "memory", fmt::join(free, ", ")),
          .distance = 0.5};
}

Obstacle of_resource(const Reason& reason) {
  const std::string& name = reason.subject;
  if (reason.cause == Cause::kCpu || reason.cause == Cause::kHostMemory) {
    const auto format = reason.cause == Cause::kCpu ? format_milli : format_bytes;
    const char* what = reason.cause == Cause::kCpu ? "CPU" : "of host memory";
    return {.detail = fmt::format("asked for {} {}; {} is free", format(reason.asked), what,
                                  format(reason.available)),
            .distance = missing_part(reason.asked, reason.available),
            .remedy = reason.available > 0
                          ? fmt::format("request at most {} {}", format(reason.available), what)
                          : ""};
  }
  if (name != keys::kSlot && name.starts_with(keys::kPrefix)) {
    return {.detail = name + " is no resource",
            .distance = 1.5,
            .remedy = fmt::format("move {} from resources to the pod's labels", name)};
  }
  if (reason.capacity == 0) {
    return {
        .detail = fmt::format("asked for {} of {}, which it does not offer", reason.asked, name),
        .distance = 1.5,
        .remedy = name.ends_with(".com/gpu")
                      ? fmt::format("where no agent advertises {}, ask with the label {}", name,
                                    keys::kRequest)
                      : fmt::format("check the name {}, or have a node offer it", name)};
  }
  return {.detail = fmt::format("asked for {} of {}; it has {} free", reason.asked, name,
                                reason.available),
          .distance =
              reason.capacity < reason.asked ? 1.5 : missing_part(reason.asked, reason.available),
          .remedy = "ask for less " + name};
}

Obstacle in_words(const Reason& reason, const Pod& pod, std::string_view node) {
  using enum Cause;
  const std::string& subject = reason.subject;
  switch (reason.cause) {
    case kNoSuchModel: {
      std::vector<std::string> models(reason.names.size());
      std::ranges::transform(reason.names, models.begin(), quote);
      return {.detail = fmt::format("it has {}, not the model asked for", fmt::join(models, ", ")),
              .distance = 4};
    }
    case kOnlyInstances:
      return {.detail = describe_cause(kOnlyInstances),
              .distance = 3,
              .remedy = "state sharedgpu/gpu_mem alone, or ask for nvidia.com/mig-PROFILE"};
    case kMemoryUnknown:
      return {.detail = "its GPUs' memory size is unknown, so sharedgpu/gpu_mem cannot be booked",
              .distance = 3,
              .remedy = "run the agent there, which reports the size"};
    case kOverQuota:
    case kOverLimit:
      return of_quota(reason, pod);
    case kTooFewGpus:
    case kGpuTooSmall:
    case kUnhealthy:
    case kNoShare:
    case kNoMemory:
    case kForeignMemory:
      if (reason.demand != Reason::kAllDemands)
        return of_gpus(reason, pod, pod.request.demands[reason.demand]);
      return of_containers(reason);
    case kNodeSelector:
      return {.detail = fmt::format("it lacks the label {}, which nodeSelector asks for", subject),
              .distance = 1.5,
              .remedy = fmt::format("remove {} from the pod's nodeSelector",
                                    subject.substr(0, subject.find('=')))};
    case kNodeAffinity:
      return {.detail = "it meets no term of the pod's node affinity",
              .distance = 1.5,
              .remedy = "widen the pod's node affinity"};
    case kCordoned:
      return {.detail = "it is cordoned",
              .distance = 1.2,
              .remedy = fmt::format("run `kubectl uncordon {}`", node)};
    case kTaint:
      return {.detail = "the pod does not tolerate its taint " + subject,
              .distance = 1.2,
              .remedy = subject.starts_with("node.kubernetes.io/")
                            ? "mend the node, which has the taint " + subject
                            : "add a toleration of " + subject};
    case kCpu:
    case kHostMemory:
    case kResource:
      return of_resource(reason);
    case kPods:
      return {.detail = "it has its limit of " + counted(reason.capacity, "pod")};
    case kOtherFilters:
      return {.detail = "one of kube-scheduler's own filters rules it out",
              .remedy =
                  "read the pod's FailedScheduling event, and check its volumes, resource "
                  "claims, pod affinity and spread"};
    case kNoAgent:
      return {.detail = "it offers no sharedgpu/slot, so no agent is serving its GPUs",
              .distance = 1.2,
              .remedy = "get the agent running there; `cellshare doctor` says how"};
    default:
      return {.detail = describe_cause(reason.cause) + (reason.names.empty() ? "" : ": ") +
                        name_some(reason.names),
              .distance = is_busy(reason.cause) ? 1.0 : 10.0};
  }
}

std::string describe_demand(const Demand& demand) {
  if (!demand.resource.empty()) return fmt::format("{} of {}", demand.count, demand.resource);
  const std::string gpus = demand.count == 1 ? "a GPU" : counted(demand.count, "GPU");
  std::string text = demand.share == kWholeGpu ? counted(demand.count, "GPU")
                     : demand.share == 0       ? gpus + ", with no share booked"
                     : demand.count == 1       ? format_milli(demand.share) + " of a GPU"
                                               : format_milli(demand.share) + " of each of " + gpus;
  if (demand.memory_part > 0)
    text += fmt::format(", {}% of the GPU's memory",
                        format_milli(std::int64_t{100} * demand.memory_part));
  if (demand.memory_bytes > 0)
    text += fmt::format(", {} of GPU memory{}", format_bytes(demand.memory_bytes),
                        demand.count > 1 ? " each" : "");
  return demand.container.empty() ? text : fmt::format("{} in {}", text, demand.container);
}

}  // namespace

Obstacle describe_allowance(const Reason& reason, const std::string& ns) {
  const auto format = reason.subject == "memory" ? format_bytes : format_milli;
  const bool of_team = reason.cause == Cause::kOverLimit;
  const std::string whose =
      of_team ? "the limit of the team " + reason.names.front() : "the quota of " + ns;
  const std::string where =
      of_team ? fmt::format("scheduler.teams.{}.limit in the cell file", reason.names.front())
      : reason.names.empty() ? fmt::format("scheduler.quotas.{} in the cell file", ns)
                             : "the ResourceQuota " + reason.names.front();
  Obstacle found{.distance = missing_part(reason.asked, reason.available),
                 .remedy = "raise " + where};
  if (std::max<std::int64_t>(reason.asked, 1) <= reason.capacity)
    found.remedy += fmt::format(", or end some of that {}'s pods", of_team ? "team" : "namespace");
  found.detail =
      reason.asked == 0
          ? fmt::format("{} has no GPU {} left", whose, reason.subject)
          : fmt::format("asked for {} of GPU {}; {} has {} left for its GPUs", format(reason.asked),
                        reason.subject, whose, format(reason.available));
  return found;
}

Obstacle describe(const Reason& reason, const Pod& pod, std::string_view node) {
  Obstacle obstacle = in_words(reason, pod, node);
  obstacle.cause = reason.cause;
  const auto& demands = pod.request.demands;
  const bool of_one = reason.cause >= Cause::kTooFewGpus && reason.cause <= Cause::kForeignMemory &&
                      reason.demand != Reason::kAllDemands;
  if (of_one && !demands[reason.demand].container.empty())
    obstacle.detail = fmt::format("for {}, {}", demands[reason.demand].container, obstacle.detail);
  return obstacle;
}

std::string describe_cause(Cause cause) {
  const std::string text =
      replaced(replaced(cause_text(cause), "node(s) had", "it has"), "has their", "has its");
  return replaced(replaced(text, "node(s) were", "it is"), "node(s) could not", "it cannot");
}

std::string describe_request(const Request& request, std::string_view typed_models) {
  if (!request.wants_gpus())
    return request.vendor_gpus ? "GPUs from another device plugin" : "no GPU";
  std::string text;
  for (const Demand& demand : request.demands)
    text += (text.empty() ? "" : "; ") + describe_demand(demand);
  std::vector<std::string_view> named;
  std::vector<std::string_view> ruled_out;
  for (const std::string_view each : tokens(request.models.empty() ? "" : typed_models, "|"))
    each.starts_with('!') ? ruled_out.push_back(each.substr(1)) : named.push_back(each);
  if (!named.empty()) text += fmt::format(", model {}", fmt::join(named, " or "));
  if (!ruled_out.empty()) text += fmt::format(", not {}", fmt::join(ruled_out, " or "));
  if (request.guaranteed()) text += fmt::format(", priority {}", request.priority);
  return text;
}

std::string name_some(std::vector<std::string> names) {
  constexpr std::size_t kMostNamed = 5;
  std::ranges::sort(names);
  const std::size_t named = std::min(names.size(), kMostNamed);
  return fmt::format("{}{}", fmt::join(std::span(names).first(named), ", "),
                     named < names.size() ? fmt::format(" and {} more", names.size() - named) : "");
}

}  // namespace cellshare
