#pragma once

#include "base/json.hpp"
#include "scheduler/engine/events.hpp"

namespace cellshare {

inline constexpr const char* kResourceQuotas = "/api/v1/resourcequotas";

event::QuotaChanged read_resource_quota(JsonView quota);

}  // namespace cellshare
