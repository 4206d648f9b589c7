#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "node/agent/hardware.hpp"
#include "node/agent/node_pod.hpp"

namespace cellshare::agent {

// What the limiter has counted in the folder of accounts, in Prometheus' text format.
std::string limiter_metrics(const std::filesystem::path& accounts, const std::string& node,
                            const std::vector<NodePod>& pods, const Hardware& hardware);

}  // namespace cellshare::agent
