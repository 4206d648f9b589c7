#include "config/cluster_names.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace cellshare {

std::vector<Diagnostic> missing_namespaces(const Rules& rules, const std::set<std::string>& there) {
  constexpr std::size_t kMostSuggestions = 20;  // each compares a name with all the others
  const std::vector<std::string_view> names(there.begin(), there.end());
  std::vector<Diagnostic> found;
  const auto check = [&](const std::string& name, const std::string& place, int line) {
    const bool is_pattern = name.find('*') != std::string::npos;
    const auto matches = [&](std::string_view each) { return matches_pattern(each, name); };
    if (is_pattern ? std::ranges::any_of(names, matches) : there.contains(name)) return;
    const auto meant = found.size() < kMostSuggestions ? closest(name, names) : std::nullopt;
    found.push_back(
        {false, line,
         fmt::format("{} has {}, and the cluster has no such namespace", place, quote(name)),
         meant ? fmt::format("write {} if that was meant", *meant)
               : "correct the name, or create the namespace"});
  };
  for (const auto& [ns, quota] : rules.quotas) check(ns, "scheduler.quotas", 0);
  for (const TeamSettings& team : rules.teams.all) {
    for (const std::string& ns : team.namespaces) check(ns, "the team " + team.name, team.line);
  }
  return found;
}

// The survey of nodes checks the quotas' models, and a guarantee of such a model is unmet.
std::vector<Diagnostic> missing_models(const Rules& rules, const Quota& there) {
  std::vector<Diagnostic> found;
  for (const TeamSettings& team : rules.teams.all) {
    for (const auto& [model, limit] : team.limit.models) {
      if (there.models.contains(model)) continue;
      found.push_back({false, team.line,
                       fmt::format("the team {} limits the model {}, which no node has", team.name,
                                   quote(model)),
                       "use a name from `cellshare status`"});
    }
  }
  return found;
}

}  // namespace cellshare
