#pragma once

#include <string>
#include <vector>

#include "scheduler/model/constraints.hpp"
#include "scheduler/model/resources.hpp"

namespace cellshare {

// Whole GPUs that waiting pods lack, in a form that an autoscaler understands.
struct Placeholder {
  Resources asks;
  Constraints constraints;                  // the selector, node affinity and tolerations
  std::vector<std::string> instance_types;  // if only some kinds of node would do
  std::string group;                        // whose placeholders these two keys are about
  std::string apart_on;
  std::string together_on;
};

inline constexpr std::string_view kInstanceTypeLabel = "node.kubernetes.io/instance-type";

}  // namespace cellshare
