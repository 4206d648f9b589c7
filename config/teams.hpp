#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/quota.hpp"

namespace cellshare {

struct TeamSettings {
  std::string name;
  std::string parent;                   // empty at the top
  std::vector<std::string> namespaces;  // with * for any text
  Quota guarantee;                      // its children's together, if it states none
  Quota limit;
  int weight = 1;
  int line = 0;
};

// The tree under `scheduler.teams`, which has no loop.
struct Teams {
  std::vector<TeamSettings> all;  // in the file's order

  const TeamSettings* named(std::string_view name) const;
  // The first that lists the namespace; null if none does.
  const TeamSettings* holding(std::string_view ns) const;
  // A namespace in no team is a team of its own. That is "namespace/NAME" if the name is taken.
  std::string name_for(std::string_view ns) const;
};

// What a quota promises in all: its total, or else its models' parts together.
GpuLimit total_of(const Quota& guarantee);
// Takes what is not stated as nothing.
void add_guarantee(Quota& sum, const Quota& more);
// Each figure of `promised` that is above that of `there`, as "24 GPUs, of 16".
std::vector<std::string> excesses(const Quota& promised, const Quota& there);
// Likewise for all the teams, against a cluster's GPUs.
std::vector<std::string> unmet_guarantees(const Teams& teams, Quota cluster);

}  // namespace cellshare
