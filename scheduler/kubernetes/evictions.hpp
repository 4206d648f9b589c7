#pragma once

#include <set>
#include <span>
#include <stop_token>
#include <string>

#include "platform/kube/api.hpp"
#include "scheduler/model/pod.hpp"

// These throw std::runtime_error if the API server doesn't answer.
namespace cellshare {

// The UIDs of those that could not be evicted along with the rest. A dry run spends no budget, so
// the disruption budgets are added up here. `going` are pods that somebody else will remove.
std::set<std::string> protected_among(kube::Api& api, std::span<const PodRef> victims,
                                      const std::stop_token& stop,
                                      std::span<const PodRef> going = {});

// Empty if the pod is evicted or gone, and otherwise why not.
std::string evict(kube::Api& api, const PodRef& pod, const std::stop_token& stop,
                  bool dry_run = false);

}  // namespace cellshare
