#pragma once

#include <vector>

#include "config/settings.hpp"

namespace cellshare {

// The custom source if there is one, else a source for each exporter that we know.
std::vector<UsageSource> usage_sources(const UsageSettings& settings);

}  // namespace cellshare
