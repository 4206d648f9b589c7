#pragma once

#include "scheduler/doctor/doctor.hpp"
#include "scheduler/doctor/survey.hpp"

// The doctor's checks. Each may throw InputError, or Forbidden if the user may not look.
namespace cellshare::checks {

using Verdicts = std::vector<Finding>;

inline Finding ok(std::string detail) {
  return {Finding::Status::kOk, std::move(detail)};
}
inline Finding skipped(std::string detail, std::string fix = "") {
  return {Finding::Status::kSkipped, std::move(detail), std::move(fix)};
}
inline Finding warning(std::string detail, std::string fix) {
  return {Finding::Status::kWarning, std::move(detail), std::move(fix)};
}
inline Finding failed(std::string detail, std::string fix) {
  return {Finding::Status::kFailed, std::move(detail), std::move(fix)};
}

inline Finding without_chart(const Snapshot& snapshot) {
  return skipped(snapshot.chart_hidden ? "the chart could not be read"
                                       : "no installed chart was found");
}

// control_checks.cpp
Verdicts permissions(Snapshot& snapshot);
Verdicts scheduler(Snapshot& snapshot);
Verdicts extender(Snapshot& snapshot);
Verdicts webhook(Snapshot& snapshot);
Verdicts policies(Snapshot& snapshot);
Verdicts certificate(Snapshot& snapshot);

// node_checks.cpp
Verdicts agents(Snapshot& snapshot, const Survey& survey);
Verdicts driver(const Survey& survey);
Verdicts annotations(const Survey& survey);
Verdicts config(const Snapshot& snapshot, const Survey& survey);
Verdicts prometheus(Snapshot& snapshot);

// handover.cpp. What handing nodes over has left unsafe, and what stands in the way for one node.
Verdicts handovers(Snapshot& snapshot);
Verdicts handover(Snapshot& snapshot, const std::string& name);

// probe.cpp. On all of our nodes if `node` is empty.
Verdicts probe(Snapshot& snapshot, const std::string& node);

}  // namespace cellshare::checks
