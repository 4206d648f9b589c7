#pragma once

#include <string>
#include <vector>

#include "scheduler/inspect/snapshot.hpp"
#include "scheduler/report/explanation.hpp"

namespace cellshare {

// Both read the cluster, and throw InputError.

// A pod, or a workload's. Unless `each_pod`, one stands for the waiting pods that are like it. A
// user who may not read the whole cluster gets what the server has said in the pods' events.
std::vector<Explanation> explain_pods(Snapshot& snapshot, const std::string& name, bool each_pod);
std::vector<Explanation> explain_manifest(Snapshot& snapshot, const std::string& file);

}  // namespace cellshare
