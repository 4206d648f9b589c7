#pragma once

#include "platform/http/server.hpp"
#include "scheduler/report/overview.hpp"
#include "scheduler/server/cluster.hpp"

namespace cellshare {

// The read-only page, and GET /api/v1/cluster.
std::map<std::string, http::Route> page_routes(Cluster& cluster, std::function<Feed()> feed);

}  // namespace cellshare
