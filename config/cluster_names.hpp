#pragma once

#include <set>
#include <string>
#include <vector>

#include "config/config.hpp"

// Warnings of quotas and teams that name something which the cluster lacks, and so do nothing.
namespace cellshare {

std::vector<Diagnostic> missing_namespaces(const Rules& rules, const std::set<std::string>& there);
// `there` has the cluster's GPUs.
std::vector<Diagnostic> missing_models(const Rules& rules, const Quota& there);

}  // namespace cellshare
