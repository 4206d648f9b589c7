#pragma once

#include <span>
#include <string>

#include "scheduler/state/job.hpp"

namespace cellshare {

// Volume claims that several members of a gang mount, although the claim's access mode limits that.
// kube-scheduler cannot show it beforehand, since it judges each member alone.
struct SharedClaims {
  std::string one_pod;   // keeps the gang from its minimum
  std::string one_node;  // works only if those members are on one node
};

SharedClaims shared_claims(const Ledger& ledger, std::span<PendingPod* const> members,
                           std::size_t needed);

}  // namespace cellshare
