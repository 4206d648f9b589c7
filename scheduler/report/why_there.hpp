#pragma once

#include "scheduler/report/explanation.hpp"

namespace cellshare {

// Puts a placement's score in words, and compares it with the best of the other candidates.
Explanation::Place describe_place(const Inquiry& inquiry, const Pod& pod,
                                  const Allocation& allocation, const NodeSet& candidates);

}  // namespace cellshare
