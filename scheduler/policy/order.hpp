#pragma once

#include "scheduler/state/state.hpp"

namespace cellshare {

// Who goes next: by Kubernetes priority, then gangs that lack some of their members, then by
// sharedgpu/priority, then by age.
State::Order queue_order();

}  // namespace cellshare
