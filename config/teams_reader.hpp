#pragma once

#include "config/yaml_fields.hpp"

namespace cellshare {

// The sections `scheduler.quotas` and `scheduler.teams`.
Quotas read_quotas(const YamlEntry& section, Findings& findings);
Teams read_teams(const YamlEntry& section, Findings& findings);

// Warns of a guarantee that the team's namespaces may not use.
void compare_with_quotas(const Teams& teams, const Quotas& quotas, Findings& findings);

}  // namespace cellshare
