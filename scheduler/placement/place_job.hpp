#pragma once

#include <optional>
#include <span>

#include "scheduler/placement/feasibility.hpp"
#include "scheduler/placement/placer.hpp"
#include "scheduler/placement/victims.hpp"
#include "scheduler/state/statement.hpp"

namespace cellshare {

// Some of a job's waiting pods, to be placed at once.
struct Unit {
  Job* job = nullptr;
  std::vector<PendingPod*> members;  // the earlier ones are preferred
  std::size_t needed = 1;
};

struct Search {
  Scoring scoring;
  Time now;
  Evidence evidence = Evidence::kStanding;
  // Where a single pod may go; nothing for everywhere.
  std::optional<std::span<const NodeId>> nodes;
  const Displacement* displacement = nullptr;  // null to use only free room
};

struct Plan {
  std::optional<Reason> obstacle;  // if there is none
  NodeSet domain;                  // that holds a gang

  explicit operator bool() const { return !obstacle; }
};

// Adds the placements, and the pods that they displace, to the statement; or else changes nothing.
// A gang goes to the smallest domain that holds it, or where it does the least harm.
Plan place_job(Statement& statement, const Unit& unit, const Search& search);

// Whether the GPUs of the pod's placement are still those that it was made for.
bool placement_stands(const Ledger& ledger, const PendingPod& pod);

// As place_job, with each member where its booking, which has been set aside, has it.
bool place_as_booked(Statement& statement, const Unit& unit, const Search& search);

}  // namespace cellshare
