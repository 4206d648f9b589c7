#pragma once

#include <string>
#include <vector>

#include "config/generate.hpp"
#include "scheduler/inspect/snapshot.hpp"
#include "scheduler/kubernetes/node_reader.hpp"

// What the real nodes say, for checking a cell file against them and for writing one.
namespace cellshare {

struct Survey {
  int managed_nodes = 0;
  int gpus = 0;
  std::vector<Problem> node_problems;      // with their own annotations and labels
  std::vector<Problem> mismatches;         // between the cell file and the cluster
  std::vector<std::string> unlisted;       // nodes of ours that a file with cells leaves out
  std::vector<std::string> unmanaged;      // nodes that seem to have GPUs, but are not ours
  std::vector<std::string> without_slots;  // nodes of ours where no agent offers any
  std::vector<std::string> unhealthy;
  // Nodes, by who else hands out their GPUs, and by how their containers get the driver.
  std::map<std::string, std::vector<std::string>> by_owner;
  std::map<std::string, std::vector<std::string>> by_driver_way;
};

// Reads the snapshot's nodes.
Survey survey_nodes(Snapshot& snapshot);

// Without labels to group by, it uses the zone and any label named rack.
ConfigDraft draft_from_cluster(Remote& remote, std::vector<std::string> group_by);

}  // namespace cellshare
