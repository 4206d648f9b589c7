#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "scheduler/model/pod.hpp"
#include "scheduler/model/reason.hpp"

namespace cellshare {

// One thing that rules a node out.
struct Obstacle {
  Cause cause = Cause::kUnknownNode;
  std::string detail;
  double distance = 1;  // from 0, a near miss; above 1, waiting cannot help
  std::string remedy;   // may be empty
};

// Puts a reason's numbers in words.
Obstacle describe(const Reason& reason, const Pod& pod, std::string_view node);
// Of a quota or a limit that the namespace is under.
Obstacle describe_allowance(const Reason& reason, const std::string& ns);

// Of one node: "it has too little free GPU share".
std::string describe_cause(Cause cause);

// "0.5 of a GPU, 4Gi of GPU memory, model A100"
std::string describe_request(const Request& request, std::string_view typed_models);

// "a/b, c/d and 3 more"
std::string name_some(std::vector<std::string> names);

}  // namespace cellshare
