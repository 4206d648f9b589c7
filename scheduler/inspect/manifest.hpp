#pragma once

#include <string>
#include <vector>

#include "scheduler/engine/events.hpp"
#include "scheduler/inspect/remote.hpp"
#include "scheduler/server/admission/admission.hpp"

namespace cellshare {

inline constexpr std::size_t kManifestLimitMib = 8;

// What a YAML or JSON file would create.
struct Manifest {
  // Its own, or a workload's first, as they would be stored: with defaults, and prepared as the
  // webhook does if its settings are given.
  std::vector<Document> pods;
  std::vector<event::GroupChanged> groups;
};

// Throws InputError.
Manifest read_manifest(std::string_view text, const std::string& ns,
                       const std::optional<AdmissionSettings>& admission);

// The first document. Throws InputError.
std::string yaml_as_json(std::string_view text);

}  // namespace cellshare
