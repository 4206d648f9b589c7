#pragma once

#include "base/json.hpp"
#include "scheduler/engine/events.hpp"

namespace cellshare {

// Of a PersistentVolumeClaim.
event::ClaimChanged read_claim(JsonView claim);

}  // namespace cellshare
