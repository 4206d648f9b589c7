#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/text.hpp"
#include "config/teams.hpp"
#include "scheduler/state/team.hpp"

namespace cellshare {

template <typename Value>
using StringMap = std::unordered_map<std::string, Value, StringHash, std::equal_to<>>;
// Gives a model key's number.
using ModelIdOf = std::function<ModelId(std::string_view)>;

// What each team holds, and has held lately.
class TeamBook {
 public:
  // With nothing booked. A team of the same name keeps its past.
  void reset(const Teams& settings, const ModelIdOf& model_id);
  // Any pointer to a team is then void.
  void set_time(Time now);
  Time now() const { return now_; }

  // A leaf of the tree.
  const Team& of(std::string_view ns) const { return leaf_of(ns); }
  // Those of the config file, each followed by its children.
  const std::vector<const Team*>& listed() const { return listed_; }
  // Namespaces that are in no team, by name.
  const std::map<std::string, Team>& unlisted() const { return unlisted_; }
  bool has_guarantees() const { return has_guarantees_; }

  // `sign` is 1 just after the pod was added to the node, and -1 just before it is removed.
  void count(const Booking& pod, const Node& node, int sign) {
    count(pod, node, node.bookings(), sign);
  }
  // Likewise for all of the node's pods.
  void count(const Node& node, int sign);

 private:
  Team& leaf_of(std::string_view ns) const;
  void list_under(Team* parent, const std::multimap<std::string_view, Team*>& children);
  void count(const Booking& pod, const Node& node, std::span<const Booking* const> counted,
             int sign);

  Teams settings_;
  std::map<std::string, Team> teams_;  // by name
  std::map<std::string, Team> rests_;  // by the parent's name
  std::vector<const Team*> listed_;
  bool has_guarantees_ = false;
  // These two grow as namespaces are asked about, and are swept now and then.
  mutable std::map<std::string, Team> unlisted_;
  mutable StringMap<Team*> leaves_;
  Time now_;
  Time next_sweep_;
};

}  // namespace cellshare
