#pragma once

// What would make a request fit. Each suggestion is tried on the ledger first.

#include <string>
#include <vector>

#include "scheduler/state/ledger.hpp"

namespace cellshare {

// Smaller or looser requests that fit on one of these nodes now.
std::vector<std::string> smaller_requests(const Ledger& ledger, const Pod& pod,
                                          const NodeSet& nodes);

}  // namespace cellshare
