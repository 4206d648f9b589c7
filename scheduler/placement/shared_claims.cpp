#include "scheduler/placement/shared_claims.hpp"

#include <map>

namespace cellshare {

SharedClaims shared_claims(const Ledger& ledger, std::span<PendingPod* const> members,
                           std::size_t needed) {
  std::map<std::string, std::size_t> users;
  for (const PendingPod* member : members) {
    for (const std::string& name : member->pod.constraints.volume_claims) ++users[name];
  }
  SharedClaims shared;
  std::size_t left_out = 0;
  for (const auto& [name, count] : users) {
    if (count < 2) continue;
    const auto access = ledger.claim_access(members.front()->pod.ref.ns + '/' + name);
    if (access == ClaimAccess::kOneNode) shared.one_node = name;
    if (access != ClaimAccess::kOnePod) continue;
    left_out += count - 1;
    if (needed + left_out > members.size()) shared.one_pod = name;
  }
  return shared;
}

}  // namespace cellshare
