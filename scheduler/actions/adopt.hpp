#pragma once

#include "scheduler/actions/cycle.hpp"

namespace cellshare {

// Books the pods that have come to our nodes for the vendor's resource without passing us: on the
// GPUs that they already run on, or else on wholly free ones. Their node is closed until the watch
// shows the record, so nothing need be held meanwhile.
void adopt(Cycle& cycle);

}  // namespace cellshare
