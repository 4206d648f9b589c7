#pragma once

#include "node/agent/gpus/memory_guard.hpp"
#include "platform/kube/api.hpp"

namespace cellshare::agent {

// Carries out the memory guard's decisions. Throws if a pod cannot be evicted.
void act_on_excesses(kube::Api& api, const std::string& node_name,
                     const std::vector<Excess>& excesses, const std::stop_token& stop);

}  // namespace cellshare::agent
