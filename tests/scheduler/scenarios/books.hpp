#pragma once

// Judges a simulated cluster from its objects alone, sharing no arithmetic with the engine.

#include <fmt/format.h>

#include <functional>

#include "scheduler/sim/driver.hpp"
#include "topology/model.hpp"

namespace cellshare::testing {

// The GPU that a running pod's grant is on; null if it is no longer there.
using FindGpu = std::function<const GpuDevice*(const std::string& node, const GpuGrant& grant)>;

struct Sum {
  std::int64_t share = 0;
  std::int64_t bytes = 0;
};

// What is wrong with the pod's own record.
inline std::string misbooking(const sim::SimPod& pod, const NodeSpec& node) {
  const Allocation& record = pod.allocation;
  if (pod.pod.request.in_vendor_form()) {
    std::int64_t asked = 0;
    for (const Demand& each : pod.pod.request.demands)
      asked += node.is_offering(each.resource) ? each.count : 0;
    return asked == std::ssize(record.gpus) &&
                   asked == std::ranges::count(record.gpus, kWholeGpu, &GpuGrant::share)
               ? ""
               : "it has not the whole GPUs that it asked for";
  }
  std::map<int, std::pair<int, int>> running_and_peak;  // by index
  for (const Demand& demand : pod.pod.request.demands) {
    const auto own = std::ranges::find(record.containers, demand.container, &ContainerGrants::name);
    const auto& grants = own == record.containers.end() ? record.gpus : own->gpus;
    if (std::ssize(grants) != demand.count) return "a demand has the wrong number of GPUs";
    for (const GpuGrant& grant : grants) {
      if (grant.share != demand.share ||
          (demand.memory_bytes > 0 && grant.memory_bytes != demand.memory_bytes))
        return "a demand has the wrong amount";
      auto& [running, peak] = running_and_peak[grant.index];
      peak = std::max(peak, running + grant.share);
      running += demand.init ? 0 : grant.share;
    }
  }
  const auto is_peak = [&](const GpuGrant& each) {
    return running_and_peak[each.index].second == each.share;
  };
  return record.gpus.size() == running_and_peak.size() && std::ranges::all_of(record.gpus, is_peak)
             ? ""
             : "the pod's total is not its containers' peak";
}

inline std::string overbooking(const sim::SimNode& node, const FindGpu& find) {
  std::map<const GpuDevice*, std::vector<std::pair<const sim::SimPod*, GpuGrant>>> tenants;
  for (const sim::SimPod* pod : node.pods) {
    for (const GpuGrant& grant : pod->allocation.gpus)
      tenants[find(pod->node, grant)].emplace_back(pod, grant);
  }
  tenants.erase(nullptr);
  for (const auto& [gpu, pods] : tenants) {
    Sum sum;
    for (const auto& [pod, grant] : pods) {
      sum = {sum.share + grant.share, sum.bytes + grant.memory_bytes};
      if (grant.share == kWholeGpu && pods.size() > 1)
        return pod->pod.ref.name + " shares its whole GPU";
      if (pod->pod.request.sharing.exclusion != pods.front().first->pod.request.sharing.exclusion)
        return pod->pod.ref.name + " is past an exclusion";
    }
    if (sum.share > kWholeGpu || (gpu->memory_bytes > 0 && sum.bytes > gpu->memory_bytes))
      return fmt::format("GPU {} of {} is overbooked", gpu->index, node.spec.name);
  }
  return "";
}

// Whether the pod, with the others of the namespaces that `counts`, is past a limit that it is
// under.
inline bool is_past(const sim::ApiServer& api, const sim::SimPod& pod, const Quota& quota,
                    const std::function<bool(const std::string&)>& counts, const FindGpu& find) {
  const auto passes = [&](const GpuLimit& limit, const std::string& model) {
    Sum sum;
    std::set<const GpuDevice*> closed;
    for (const auto& [uid, each] : api.pods()) {
      if (!each.runs() || !counts(each.pod.ref.ns)) continue;
      for (const GpuGrant& grant : each.allocation.gpus) {
        const GpuDevice* gpu = find(each.node, grant);
        if (gpu == nullptr || (!model.empty() && model_key(gpu->model) != model)) continue;
        Sum own{grant.share, grant.memory_bytes};
        if (!each.pod.request.sharing.exclusion.empty())
          own = closed.insert(gpu).second ? Sum{kWholeGpu, gpu->memory_bytes} : Sum{};
        if (limit.bytes == GpuLimit::kUnlimited && gpu->memory_bytes > 0)
          own.share = std::max(own.share, own.bytes * kWholeGpu / gpu->memory_bytes);
        if (gpu->model.find(" MIG ") != std::string::npos)
          own.share = own.share * gpu->memory_bytes / (16 * kGiB);  // the scenarios' cards
        sum = {sum.share + own.share, sum.bytes + own.bytes};
      }
    }
    return sum.share > limit.share || sum.bytes > limit.bytes || limit.share == 0;
  };
  return std::ranges::any_of(pod.allocation.gpus, [&](const GpuGrant& grant) {
    const GpuDevice* gpu = find(pod.node, grant);
    const auto own = gpu == nullptr ? quota.models.end() : quota.models.find(model_key(gpu->model));
    return passes(quota.total, "") ||
           (own != quota.models.end() && passes(own->second, own->first));
  });
}

inline bool is_in_team(const Teams& teams, const std::string& ns, const TeamSettings& team) {
  const TeamSettings* own = teams.holding(ns);
  while (own != nullptr && own != &team) own = teams.named(own->parent);
  return own != nullptr;
}

inline std::string quota_passed(const sim::ApiServer& api, const sim::SimPod& pod,
                                const Rules& rules, const FindGpu& find) {
  const std::string& ns = pod.pod.ref.ns;
  const auto is_own = [&](const std::string& other) { return other == ns; };
  if (rules.quotas.contains(ns) && is_past(api, pod, rules.quotas.at(ns), is_own, find))
    return "the quota of " + ns + " is passed";
  for (const TeamSettings& team : rules.teams.all) {
    const auto counts = [&](const std::string& other) {
      return is_in_team(rules.teams, other, team);
    };
    if (counts(ns) && is_past(api, pod, team.limit, counts, find))
      return "the limit of " + team.name + " is passed";
  }
  return "";
}

// Empty if all is well with a pod that has just been bound.
inline std::string fault_at_start(const sim::ApiServer& api, const sim::SimPod& pod,
                                  const Rules& rules, const FindGpu& find) {
  for (const std::string& fault :
       {misbooking(pod, api.node(pod.node)->spec), overbooking(*api.node(pod.node), find),
        quota_passed(api, pod, rules, find)}) {
    if (!fault.empty()) return fmt::format("at the start of {}: {}", pod.pod.ref.name, fault);
  }
  return "";
}

// Removes every object, and says whether each replica has then forgotten them all.
inline bool ends_empty(sim::Driver& driver, const std::set<std::string>& groups) {
  while (!driver.api().pods().empty()) driver.kill(std::string(driver.api().pods().begin()->first));
  for (const sim::SimNode& node : driver.api().nodes()) driver.remove_node(node.spec.name);
  for (const std::string& group : groups) driver.set_group(group, std::nullopt);
  driver.run_until(driver.now() + std::chrono::minutes(4));
  return std::ranges::all_of(driver.replicas(), [](const auto& replica) {
    return replica->state().empty() && replica->next_tick() == kNever;
  });
}

}  // namespace cellshare::testing
