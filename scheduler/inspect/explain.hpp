#pragma once

#include <string>
#include <vector>

#include "scheduler/inspect/snapshot.hpp"
#include "scheduler/report/explanation.hpp"

namespace cellshare {

// Both read the cluster, and throw InputError.
Explanation explain_pod(Snapshot& snapshot, const std::string& name);
std::vector<Explanation> explain_manifest(Snapshot& snapshot, const std::string& file);

}  // namespace cellshare
