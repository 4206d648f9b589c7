#pragma once

#include <map>
#include <optional>
#include <vector>

#include "scheduler/placement/member_rules.hpp"
#include "scheduler/placement/place_job.hpp"

namespace cellshare {

// Puts a unit's members in a statement one by one, and takes them out again. Members are known by
// their number in the unit.
class Seating {
 public:
  struct Mark {
    std::size_t steps = 0;
    std::size_t seats = 0;
  };

  Seating(Statement& statement, const Unit& unit, const Search& search);

  const Unit& unit() const { return unit_; }
  const Ledger& ledger() const { return statement_.ledger(); }
  const Pod& pod(std::size_t member) const { return unit_.members[member]->pod; }
  const Placer& placer(std::size_t member) const { return placers_[member]; }
  bool has_rules() const { return !rules_.empty(); }
  std::size_t seated() const { return seats_.size(); }

  // Whether it could go there now, if the GPUs have room.
  bool allows(std::size_t member, NodeId id, int to_come = 0) const;
  // Whether the seats that were allowed in hope of members to come meet their spreads.
  bool is_balanced();
  // Likewise once the displaced pods have gone, which the spreads may have counted.
  bool stays_balanced() const;
  void seat(std::size_t member, const Placement& placement);
  // Each is false if there is no place among the nodes.
  bool seat_in_free_room(std::size_t member, std::span<const NodeId> nodes);
  bool seat_by_displacing(std::size_t member, std::span<const NodeId> nodes);
  void displace(const Booking& pod);

  Mark mark() const { return {statement_.mark(), seats_.size()}; }
  void roll_back(Mark mark);

 private:
  struct Option {
    bool known = false;
    std::optional<Clearing> clearing;
  };

  bool is_balanced_by(MemberRules& rules) const;
  bool is_feasible(std::size_t member, NodeId id, bool clearing, int to_come = 0) const;
  std::optional<Clearing> check(std::size_t member, NodeId id, const Clearing& guess);
  void forget_options(NodeId id);

  Statement& statement_;
  const Unit& unit_;
  const Search& search_;
  std::vector<Placer> placers_;
  std::vector<Feasibility> feasibilities_;
  MemberRules rules_;
  const MemberRules rules_at_start_;
  std::vector<std::pair<std::size_t, NodeId>> seats_;
  std::map<std::size_t, std::vector<Option>> options_;  // by shape, then by NodeId
};

}  // namespace cellshare
