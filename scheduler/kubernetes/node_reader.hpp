#pragma once

#include <map>
#include <string>

#include "base/json.hpp"
#include "config/config.hpp"
#include "scheduler/model/node_spec.hpp"

namespace cellshare {

struct Problem {
  std::string cause;
  std::string fix;  // empty where the cause is a parser's message, which has its own

  std::string message() const { return fix.empty() ? cause : cause + "; " + fix; }
};

enum class NodeFault { kContested, kUndescribed, kGpuCount, kGpuModel, kInventory, kLinks };

struct NodeReading {
  NodeSpec spec;
  std::map<NodeFault, Problem> problems;  // the spec's warnings, in parts
};

NodeReading examine_node(JsonView node, const Config& config);

// Joins a Node object with the cell file. What is wrong with either goes into the warnings.
NodeSpec read_node(JsonView node, const Config& config);

// Who else offers the node's GPUs, or is about to; empty for nobody. DRA drivers are heard of
// apart.
std::string other_owner(JsonView node);
NodeNotes node_notes(JsonView node);

// By its annotation or else its labels, whoever owns them. Throws InputError.
std::vector<GpuDevice> reported_gpus(JsonView node);

}  // namespace cellshare
