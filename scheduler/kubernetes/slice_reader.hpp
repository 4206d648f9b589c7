#pragma once

#include "base/json.hpp"
#include "scheduler/engine/events.hpp"

namespace cellshare {

// Of the collection in each version of the API, the newest first.
std::vector<std::string> slice_paths();

// Of a ResourceSlice in any of them.
event::SliceChanged read_slice(JsonView slice);

}  // namespace cellshare
