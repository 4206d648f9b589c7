#include "scheduler/placement/seating.hpp"

#include "scheduler/placement/node_filters.hpp"

namespace cellshare {

Seating::Seating(Statement& statement, const Unit& unit, const Search& search)
    : statement_(statement),
      unit_(unit),
      search_(search),
      rules_(statement.ledger(), *unit.job, unit.members),
      rules_at_start_(rules_) {
  placers_.reserve(unit.members.size());
  feasibilities_.reserve(unit.members.size());
  for (const PendingPod* member : unit.members) {
    placers_.emplace_back(ledger(), member->pod, search.scoring);
    feasibilities_.emplace_back(ledger(), *member, search.evidence, search.now);
  }
}

bool Seating::is_feasible(std::size_t member, NodeId id, bool clearing, int to_come) const {
  if (!rules_.allows(member, id, to_come)) return false;
  const auto obstacle = feasibilities_[member].obstacle(id, clearing);
  if (!obstacle) return true;
  // The spread kept it off this node when kube-scheduler judged it, and no longer will.
  const PendingPod& waiting = *unit_.members[member];
  return obstacle->cause >= Cause::kOtherFilters && waiting.verdict &&
         !waiting.pod.constraints.has_claims && !rules_at_start_.allows(member, id);
}

bool Seating::allows(std::size_t member, NodeId id, int to_come) const {
  return (search_.evidence == Evidence::kCandidate ||
          has_host_room(pod(member), ledger().node(id))) &&
         is_feasible(member, id, false, to_come);
}

bool Seating::is_balanced_by(MemberRules& rules) const {
  return std::ranges::all_of(seats_, [&](const auto& seat) {
    const auto [member, id] = seat;
    rules.add(member, id, -1);
    const bool allowed = rules.allows(member, id);
    rules.add(member, id);
    return allowed;
  });
}

bool Seating::is_balanced() {
  return is_balanced_by(rules_);
}

bool Seating::stays_balanced() const {
  const auto is_counted = [&](const Booking* each) { return rules_.spreads_count(*each); };
  if (std::ranges::none_of(statement_.displaced(), is_counted)) return true;
  MemberRules after(ledger(), *unit_.job, unit_.members);
  for (const auto& [member, id] : seats_) after.add(member, id);
  return is_balanced_by(after);
}

void Seating::forget_options(NodeId id) {
  for (auto& [shape, options] : options_) options[id].known = false;
}

void Seating::seat(std::size_t member, const Placement& placement) {
  statement_.place(*unit_.members[member], placement);
  rules_.add(member, placement.node);
  seats_.emplace_back(member, placement.node);
  forget_options(placement.node);
}

void Seating::displace(const Booking& pod) {
  if (pod.aside) return;
  for (const Booking* each : search_.displacement->going_with(pod)) {
    statement_.displace(each);
    forget_options(each->node);
  }
}

void Seating::roll_back(Mark mark) {
  if (statement_.mark() > mark.steps) options_.clear();
  statement_.roll_back(mark.steps);
  for (; seats_.size() > mark.seats; seats_.pop_back())
    rules_.add(seats_.back().first, seats_.back().second, -1);
}

bool Seating::seat_in_free_room(std::size_t member, std::span<const NodeId> nodes) {
  const auto placement =
      placers_[member].best(nodes, [&](NodeId id) { return allows(member, id); });
  if (placement) seat(member, *placement);
  return placement.has_value();
}

std::optional<Clearing> Seating::check(std::size_t member, NodeId id, const Clearing& guess) {
  return check_clearing(statement_, pod(member), placers_[member].fit(), ledger().node(id),
                        *search_.displacement, guess.pods, feasibilities_[member].must_go(id));
}

bool Seating::seat_by_displacing(std::size_t member, std::span<const NodeId> nodes) {
  const PendingPod& waiting = *unit_.members[member];
  // Equal members share their guesses, so a gang costs little more than its first pod.
  const bool typical = !waiting.verdict || waiting.verdict->unless_gone.empty();
  std::vector<Option> own;
  std::vector<Option>& options = typical ? options_[waiting.shape] : own;
  options.resize(ledger().nodes().size());
  const auto guess_on = [&](NodeId id) {
    auto guess = guess_clearing(waiting.pod, placers_[member].fit(), ledger().node(id),
                                *search_.displacement, feasibilities_[member].must_go(id));
    // For several demands it is only a list of all who could go.
    return guess && waiting.pod.request.demands.size() > 1 ? check(member, id, *guess) : guess;
  };
  while (true) {
    std::optional<NodeId> best;
    for (const NodeId id : nodes) {
      Option& option = options[id];
      if (!option.known && !is_feasible(member, id, true)) continue;
      if (!option.known) option = {true, guess_on(id)};
      if (option.clearing && (!best || option.clearing->harm < options[*best].clearing->harm) &&
          is_feasible(member, id, true))
        best = id;
    }
    if (!best) return false;
    const auto clearing = check(member, *best, *options[*best].clearing);
    if (!clearing) {
      options[*best].clearing.reset();
      continue;
    }
    for (const Booking* victim : clearing->pods) displace(*victim);
    seat(member, *placers_[member].on(*best));
    return true;
  }
}

}  // namespace cellshare
