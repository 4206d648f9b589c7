#include "scheduler/state/team_book.hpp"

#include <algorithm>
#include <utility>

namespace cellshare {
namespace {

constexpr auto kSweepEvery = std::chrono::minutes(10);

// Null for room that is only waited for, or is being given back.
Holding Team::*holding_for(Phase phase) {
  if (phase >= Phase::kBinding && phase <= Phase::kBound) return &Team::running;
  return phase >= Phase::kNominated && phase <= Phase::kVictim ? &Team::unsettled : nullptr;
}

}  // namespace

void TeamBook::reset(const Teams& settings, const ModelIdOf& model_id) {
  const auto renew = [&](Team& team) {
    team = {.name = team.name, .lately = team.borrowed_lately(now_), .as_of = now_};
  };
  settings_ = settings;
  leaves_.clear();
  listed_.clear();
  has_guarantees_ = false;
  auto before = std::exchange(teams_, {});
  auto rests_before = std::exchange(rests_, {});
  for (auto& [name, team] : unlisted_) renew(team);
  std::multimap<std::string_view, Team*> children;
  for (const TeamSettings& each : settings_.all) {
    Team& team = teams_[each.name] = std::move(before[each.name]);
    renew(team);
    team.name = each.name;
    team.weight = each.weight;
    team.limit = each.limit;
    team.guarantee = {.total = each.guarantee.total, .in_all = total_of(each.guarantee)};
    for (const auto& [model, part] : each.guarantee.models)
      team.guarantee.models[model_id(model)] = part;
    has_guarantees_ = has_guarantees_ || team.guarantee.is_stated();
    children.emplace(each.parent, &team);
  }
  list_under(nullptr, children);
  for (auto& [name, team] : teams_) {
    if (!children.contains(name)) continue;
    Team& rest = rests_[name] = std::move(rests_before[name]);
    renew(rest);
    rest.name = name;
    rest.parent = &team;
    rest.depth = team.depth + 1;
    rest.is_rest_of_parent = true;
  }
}

void TeamBook::list_under(Team* parent, const std::multimap<std::string_view, Team*>& children) {
  const auto [first, last] = children.equal_range(parent == nullptr ? "" : parent->name.c_str());
  for (const auto& [name, team] : std::ranges::subrange(first, last)) {
    team->parent = parent;
    team->depth = parent == nullptr ? 0 : parent->depth + 1;
    listed_.push_back(team);
    list_under(team, children);
  }
}

void TeamBook::set_time(Time now) {
  now_ = std::max(now_, now);
  if (now_ < next_sweep_) return;
  next_sweep_ = now_ + kSweepEvery;
  leaves_.clear();
  std::erase_if(unlisted_, [&](const auto& each) {
    return each.second.held().total().gpus == 0 && each.second.borrowed_lately(now_) < 1;
  });
}

Team& TeamBook::leaf_of(std::string_view ns) const {
  if (const auto known = leaves_.find(ns); known != leaves_.end()) return *known->second;
  Team* leaf = nullptr;
  if (const TeamSettings* team = settings_.holding(ns)) {
    const auto& among = rests_.contains(team->name) ? rests_ : teams_;
    leaf = const_cast<Team*>(&among.at(team->name));  // only count changes it
  } else {
    const std::string name = settings_.name_for(ns);
    leaf = &unlisted_.try_emplace(name, Team{.name = name}).first->second;
  }
  return *leaves_.emplace(ns, leaf).first->second;
}

void TeamBook::count(const Booking& pod, const Node& node, std::span<const Booking* const> counted,
                     int sign) {
  const auto holding = holding_for(pod.phase);
  if (holding == nullptr || pod.gpus.empty()) return;
  Bookings alike;
  if (!pod.traits().sharing.exclusion.empty()) {
    std::ranges::copy_if(counted, std::back_inserter(alike),
                         [&](const Booking* each) { return holding_for(each->phase) == holding; });
  }
  for (Team* team = &leaf_of(pod.ns); team != nullptr; team = team->parent) {
    team->lately = team->borrowed_lately(now_);
    team->as_of = now_;
    for (const Grant& grant : pod.gpus)
      (team->*holding).add(grant.model, charge_of(grant, pod, node, alike), sign);
  }
}

void TeamBook::count(const Node& node, int sign) {
  const auto pods = node.bookings();
  for (std::size_t number = 0; number < pods.size(); ++number)
    count(*pods[number], node, pods.first(number), sign);
}

}  // namespace cellshare
