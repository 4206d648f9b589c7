#pragma once

#include "config/yaml_fields.hpp"

namespace cellshare {

// The sections `scheduler.quotas` and `scheduler.teams`.
Quotas read_quotas(const YamlEntry& section, Findings& findings);
Teams read_teams(const YamlEntry& section, Findings& findings);

}  // namespace cellshare
