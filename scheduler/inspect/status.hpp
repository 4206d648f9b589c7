#pragma once

#include "scheduler/inspect/snapshot.hpp"
#include "scheduler/report/overview.hpp"

namespace cellshare {

// With every waiting GPU pod, also those that the server never hears of.
Overview take_status(Snapshot& snapshot);

}  // namespace cellshare
