#include "scheduler/kubernetes/claim_reader.hpp"

namespace cellshare {

event::ClaimChanged read_claim(JsonView claim) {
  const JsonView metadata = claim["metadata"];
  event::ClaimChanged read{metadata["namespace"].string() + '/' + metadata["name"].string()};
  // A volume may allow more than its claim asked for.
  const JsonView bound = claim["status"]["accessModes"];
  for (const JsonView mode : (bound ? bound : claim["spec"]["accessModes"]).items()) {
    if (mode.text().ends_with("Many")) return {read.key};
    read.access = mode.text() == "ReadWriteOncePod" ? ClaimAccess::kOnePod : ClaimAccess::kOneNode;
  }
  return read;
}

}  // namespace cellshare
