#pragma once

#include <optional>

#include "scheduler/model/placeholder.hpp"
#include "scheduler/state/job.hpp"

namespace cellshare {

// What a new node would offer a pod, going by the present ones that it could run on if they were
// empty. With none that it may go to, its pool may be at zero, and nothing is known.
struct Prospect {
  std::string resource;  // by which a placeholder asks for its GPUs; empty for the usual one
  std::int64_t gpu_bytes = 0;
  ModelId model = Grant::kUnknownModel;
  std::optional<Resources> host;
  std::vector<std::string> instance_types;
  NodeSet nodes;
};

// Nothing if a new node would not help it.
std::optional<Prospect> prospect_for(const Ledger& ledger, const PendingPod& waiting);

// A pod that needs room on a new node.
struct Need {
  const Pod* pod;
  const Prospect* prospect;
  std::string group;        // for the two below
  std::string apart_on;     // a node label's key
  std::string together_on;  // likewise, or "node"

  // On each of its GPUs, if they were all alike.
  Booked load() const;
  int gpus() const;
};

// As few as the pods pack into.
std::vector<Placeholder> pack_needs(std::vector<Need> needs, std::string_view usual_resource);

}  // namespace cellshare
