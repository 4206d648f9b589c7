#pragma once

#include "scheduler/sim/replay.hpp"

namespace cellshare::sim {

// One list of arrivals, and what each policy made of it.
struct Comparison {
  std::vector<TraceNode> nodes;
  std::vector<TracePod> pods;
  Times times = Times::kIgnored;
  Teams teams;
  std::vector<Outcome> outcomes;
};

inline double percent_of(std::int64_t part, std::int64_t whole) {
  return 100 * static_cast<double>(part) / static_cast<double>(whole);
}

std::string write_table(const Comparison& comparison);
std::string write_json(const Comparison& comparison);
std::string write_placements(const Comparison& comparison, const Outcome& outcome);

}  // namespace cellshare::sim
