#pragma once

#include "scheduler/doctor/checks.hpp"

namespace cellshare {

// A pod that loads the driver on one node, from its creation to its removal.
class ProbePod {
 public:
  // Throws InputError if it is refused.
  ProbePod(Remote& remote, const Installation& chart, std::string node);
  ~ProbePod();
  ProbePod(const ProbePod&) = delete;
  ProbePod& operator=(const ProbePod&) = delete;

  // Nothing while it has yet to end, unless this is the `last` look.
  std::optional<Finding> look(bool last);

 private:
  Finding judge(JsonView pod, JsonView ending) const;
  std::string last_warning(JsonView pod);

  Remote& remote_;
  std::string node_;
  std::string path_;
};

}  // namespace cellshare
