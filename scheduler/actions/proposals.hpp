#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// When no node has the CPU, memory or neighbours that a pod needs, kube-scheduler proposes victims
// of its own, and deletes those that we agree to.

struct Proposal {
  std::string node;
  std::vector<std::string> victims;  // UIDs
  std::int64_t budget_violations = 0;
};

// Takes the proposals as kube-scheduler's verdict. False if it must not evict, since we see to
// that.
bool hear_proposals(Cycle& cycle, PendingPod& pod, std::span<const Proposal> proposals);

// Who must go beyond its victims; nothing if the pod cannot be made to fit there.
std::optional<std::vector<PodRef>> complete_proposal(Cycle& cycle, const Pod& pod,
                                                     const Proposal& proposal,
                                                     const std::set<std::string>& spared);

// kube-scheduler is about to be told to go ahead. False if we have begun to meanwhile.
bool agree_to_proposals(Cycle& cycle, std::string_view uid);

}  // namespace cellshare
