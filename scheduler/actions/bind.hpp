#pragma once

#include <optional>
#include <string_view>

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// Checks again on the node that kube-scheduler chose. Unless it is refused, the pod's Binding is
// among the effects, or comes with those of the rest of its gang.
std::optional<Cause> bind(Cycle& cycle, PendingPod& pod, std::string_view node);

// Sends a seated gang's Bindings, once all of it is ready, or sooner if it is too large to wait.
void launch(Cycle& cycle, Job& job);

}  // namespace cellshare
