#pragma once

#include "scheduler/inspect/snapshot.hpp"
#include "scheduler/report/overview.hpp"

namespace cellshare {

// What the page would show.
Overview take_status(Snapshot& snapshot);

}  // namespace cellshare
