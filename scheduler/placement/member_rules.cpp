#include "scheduler/placement/member_rules.hpp"

#include <algorithm>
#include <set>

#include "scheduler/placement/node_filters.hpp"

namespace cellshare {

MemberRules::MemberRules(const Ledger& ledger, const Job& job, std::span<PendingPod* const> members)
    : ledger_(ledger) {
  const auto has_rules = [](const PendingPod* each) {
    return !each->pod.constraints.anti_affinity.empty() || !each->pod.constraints.spreads.empty();
  };
  // A bound member's anti-affinity toward the others is in kube-scheduler's verdict on them.
  if (!job.is_gang || std::ranges::none_of(members, has_rules)) return;

  std::map<std::pair<std::size_t, std::size_t>, std::shared_ptr<const Field>> fields;
  for (const PendingPod* pod : members) {
    Member& member = members_.emplace_back();
    const Constraints& constraints = pod->pod.constraints;
    for (const PodTerm& term : constraints.anti_affinity)
      member.anti_affinity.push_back(term_for(term));
    for (const Spread& spread : constraints.spreads) {
      const std::size_t term = term_for(spread.term);
      auto& field = fields[{pod->shape, member.spreads.size()}];
      if (!field)
        field = std::make_shared<const Field>(field_of(*pod, spread, *terms_[term].topology));
      member.spreads.push_back({term, &spread, field});
    }
  }
  Bookings placed = job.in(Phase::kOffered, Phase::kVictim);
  std::erase_if(placed, [](const Booking* each) { return each->aside; });
  std::vector<Member> others(placed.size());
  for (std::size_t each = 0; each < placed.size(); ++each) {
    for (const PodTerm& term : placed[each]->traits().anti_affinity)
      others[each].anti_affinity.push_back(term_for(term));
  }
  for (std::size_t each = 0; each < placed.size(); ++each) {
    find_selectors(others[each], placed[each]->ns, placed[each]->labels);
    count(others[each], placed[each]->node, 1);
  }
  for (std::size_t each = 0; each < members.size(); ++each)
    find_selectors(members_[each], members[each]->pod.ref.ns,
                   LabelDigest(members[each]->pod.labels));
}

std::size_t MemberRules::term_for(const PodTerm& term) {
  const auto [number, added] = numbers_.try_emplace(term, terms_.size());
  if (!added) return number->second;
  auto& topology = topologies_[term.topology_key];
  if (!topology) {
    std::map<std::string_view, int> values;
    std::vector<int> domain_of(ledger_.nodes().size(), Topology::kNone);
    for (const NodeId id : ledger_.all_nodes()) {
      if (const auto value = ledger_.node(id).spec()->labels.find(term.topology_key))
        domain_of[id] = values.try_emplace(*value, values.size()).first->second;
    }
    topology = std::make_shared<const Topology>(
        Topology{std::move(domain_of), static_cast<int>(values.size())});
  }
  const std::vector<int> none(topology->domains);
  terms_.push_back({&term, topology, none, none});
  return number->second;
}

MemberRules::Field MemberRules::field_of(const PendingPod& member, const Spread& spread,
                                         const Topology& topology) const {
  const Constraints& pod = member.pod.constraints;
  const auto is_counted = [&](const Booking* each) {
    return each->job != member.job && each->phase >= Phase::kHeld && each->phase < Phase::kVictim &&
           spread.term.selects(each->ns, each->labels);
  };
  std::set<int> domains;
  std::vector<int> outsiders(topology.domains);
  for (const NodeId id : ledger_.all_nodes()) {
    const NodeSpec& node = *ledger_.node(id).spec();
    const auto has_key = [&](const Spread& each) {
      return node.labels.find(each.term.topology_key).has_value();
    };
    if (!std::ranges::all_of(pod.spreads, has_key) ||
        (spread.honors_affinity && selector_obstacle(pod, node)) ||
        (spread.honors_taints && taint_obstacle(pod, node)))
      continue;
    domains.insert(topology.domain_of[id]);
    outsiders[topology.domain_of[id]] +=
        static_cast<int>(std::ranges::count_if(ledger_.node(id).bookings(), is_counted));
  }
  return {{domains.begin(), domains.end()}, std::move(outsiders)};
}

bool MemberRules::spreads_count(const Booking& pod) const {
  const auto counts_it = [&](const OwnSpread& own) {
    return own.spread->term.selects(pod.ns, pod.labels);
  };
  return std::ranges::any_of(
      members_, [&](const Member& each) { return std::ranges::any_of(each.spreads, counts_it); });
}

void MemberRules::find_selectors(Member& member, const std::string& ns,
                                 const LabelDigest& labels) const {
  for (std::size_t term = 0; term < terms_.size(); ++term) {
    if (terms_[term].term->selects(ns, labels)) member.selected_by.push_back(term);
  }
}

void MemberRules::count(const Member& member, NodeId id, int sign) {
  const auto add_to = [&](const std::vector<std::size_t>& terms, std::vector<int> Term::*counts) {
    for (const std::size_t term : terms) {
      const int domain = terms_[term].topology->domain_of[id];
      if (domain != Topology::kNone) (terms_[term].*counts)[domain] += sign;
    }
  };
  add_to(member.selected_by, &Term::selected);
  add_to(member.anti_affinity, &Term::owners);
  ++changes_;
}

void MemberRules::add(std::size_t member, NodeId id, int sign) {
  if (!empty()) count(members_[member], id, sign);
}

bool MemberRules::allows(std::size_t number, NodeId id, int to_come) const {
  if (empty()) return true;
  const Member& member = members_[number];
  const auto none_in = [&](const std::vector<std::size_t>& terms, std::vector<int> Term::*counts) {
    return std::ranges::all_of(terms, [&](std::size_t term) {
      const int domain = terms_[term].topology->domain_of[id];
      return domain == Topology::kNone || (terms_[term].*counts)[domain] == 0;
    });
  };
  const auto within_skew = [&](const OwnSpread& own) {
    const Term& term = terms_[own.term];
    const int domain = term.topology->domain_of[id];
    if (domain == Topology::kNone) return false;
    const std::vector<int>& eligible = own.field->eligible;
    const auto pods_in = [&](int each) { return term.selected[each] + own.field->outsiders[each]; };
    const bool too_few = std::ssize(eligible) < own.spread->min_domains;
    if (std::exchange(own.counted, changes_) != changes_) {
      own.least = too_few ? 0 : std::numeric_limits<int>::max();
      for (const int each : eligible) own.least = std::min(own.least, pods_in(each));
    }
    const auto itself = std::ranges::count(member.selected_by, own.term);
    const auto floor = pods_in(domain) + itself - own.spread->max_skew;
    if (own.least >= floor) return true;
    if (to_come == 0 || too_few) return false;
    std::int64_t lacking = 0;
    for (const int each : eligible) lacking += std::max<std::int64_t>(0, floor - pods_in(each));
    return lacking <= to_come;
  };
  return none_in(member.anti_affinity, &Term::selected) &&
         none_in(member.selected_by, &Term::owners) &&
         std::ranges::all_of(member.spreads, within_skew);
}

}  // namespace cellshare
