#pragma once

#include <string>
#include <vector>

#include "scheduler/inspect/snapshot.hpp"
#include "scheduler/report/screen.hpp"

namespace cellshare {

struct Finding {
  enum class Status { kOk, kSkipped, kWarning, kFailed };

  Status status = Status::kOk;
  std::string detail;
  std::string fix;
  std::string link;  // of the chain; set by examine
};

// Checks each link in turn, and goes on past a broken one wherever it can. `probe` also starts a
// pod on the node that it names, or if it is empty on each GPU node. `hand_over` names a node that
// is to change hands, if any.
std::vector<Finding> examine(const InspectOptions& options, const std::optional<std::string>& probe,
                             const std::string& hand_over);

void draw_findings(const std::vector<Finding>& findings, Screen& screen);
// As JSON.
std::string write_findings(const std::vector<Finding>& findings);
bool any_failed(const std::vector<Finding>& findings);

}  // namespace cellshare
