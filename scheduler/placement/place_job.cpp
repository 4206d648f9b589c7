#include "scheduler/placement/place_job.hpp"

#include <algorithm>
#include <numeric>

#include "scheduler/placement/domains.hpp"
#include "scheduler/placement/seating.hpp"
#include "scheduler/placement/shared_claims.hpp"
#include "scheduler/placement/tight_fit.hpp"
#include "scheduler/placement/unit_charge.hpp"

namespace cellshare {
namespace {

// Of the domains of one size that would do, this many are compared, the fullest ones.
constexpr int kDomainsCompared = 16;
constexpr int kTightFitSteps = 10'000;

// Members that must be near each other by their own pod affinity have that as their level.
std::string level_of(const Unit& unit) {
  if (!unit.job->level.empty() || !unit.job->is_gang) return unit.job->level;
  const Pod& pod = unit.members.front()->pod;
  for (const PodTerm& term : pod.constraints.affinity) {
    if (term.selects(pod.ref.ns, pod.labels)) return term.topology_key;
  }
  return "";
}

class Planner {
 public:
  Planner(Statement& statement, const Unit& unit, const Search& search)
      : statement_(statement),
        ledger_(statement.ledger()),
        unit_(unit),
        search_(search),
        seating_(statement, unit, search),
        start_(seating_.mark()),
        everywhere_(search.nodes.value_or(ledger_.all_nodes())),
        order_(unit.members.size()),
        vendor_form_(std::ranges::any_of(unit.members, [](const PendingPod* each) {
          return each->pod.request.in_vendor_form();
        })) {
    std::iota(order_.begin(), order_.end(), 0);
    // Large pods first, or small ones would scatter over the room that they need. A spread is
    // easiest to meet before the members that only count in it.
    const auto urgency = [&](std::size_t member) {
      const Pod& pod = seating_.pod(member);
      return std::tuple(!pod.constraints.spreads.empty(), pod.request.total_share(),
                        pod.request.host.cpu_milli);
    };
    std::ranges::stable_sort(std::span(order_).first(unit.needed), std::greater{}, urgency);
  }

  Plan plan() {
    const SharedClaims claims = shared_claims(ledger_, unit_.members, unit_.needed);
    if (!claims.one_pod.empty())
      return {Reason{.cause = Cause::kGangSharesClaim, .subject = claims.one_pod}};
    // Some storage lets several nodes mount such a claim, so free room may be tried anywhere.
    const bool on_one_node = search_.displacement != nullptr && !claims.one_node.empty();
    const std::string level = on_one_node ? "node" : level_of(unit_);
    const NodeSet anchors = find_anchors();
    if (unit_.needed == 1 && level.empty() && anchors.empty())
      return seat_in(everywhere_) ? Plan{} : Plan{Reason{Cause::kGangNoRoom}};
    // Whom it displaces matters more than how small the domain is.
    std::vector<NodeSet> domains = search_.displacement != nullptr && level.empty()
                                       ? std::vector<NodeSet>(1, ledger_.all_nodes())
                                       : domains_within(ledger_, level);
    if (domains.empty() && !unit_.job->level.empty() && !ledger_.all_nodes().empty()) {
      return {
          Reason{.cause = Cause::kUnknownLevel, .subject = level, .names = cell_levels(ledger_)}};
    }
    keep_promising(domains, anchors);
    const NodeSet* best = choose(domains);
    if (best != nullptr) return {.domain = *best};
    const bool is_explained = search_.displacement == nullptr && unit_.needed > 1;
    const auto over = is_explained ? allowance_obstacle(ledger_, unit_) : std::nullopt;
    return {over.value_or(Reason{Cause::kGangNoRoom})};
  }

 private:
  using Quality = std::pair<Harm, std::array<std::int64_t, 4>>;

  // The nodes of the members that have a place. A level binds the GPU members, if there are any.
  NodeSet find_anchors() {
    Bookings placed = unit_.job->in(Phase::kNominated, Phase::kVictim);
    std::erase_if(placed, [](const Booking* each) { return each->aside; });
    const auto has_gpus = [](const Booking* each) {
      return !each->gpus.empty() || has_vendor_resource(each->host);
    };
    const auto wants_gpus = [](const auto& each) { return each.second->pod.request.wants_gpus(); };
    gpus_lead_ = unit_.job->is_gang && (std::ranges::any_of(placed, has_gpus) ||
                                        std::ranges::any_of(unit_.job->waiting, wants_gpus));
    NodeSet anchors;
    for (const Booking* each : placed) {
      if ((!gpus_lead_ || has_gpus(each)) && ledger_.node(each->node).spec())
        anchors.push_back(each->node);
    }
    std::ranges::sort(anchors);
    return anchors;
  }

  std::int64_t share_in(const NodeSet& domain) const {
    std::int64_t sum = 0;
    for (const NodeId id : domain) {
      const NodeSummary& node = ledger_.node(id).summary();
      sum += search_.displacement == nullptr ? node.free_share : node.healthy_gpus * kWholeGpu;
      if (vendor_form_) sum += kWholeGpu * left_to_plugin(ledger_.node(id));
    }
    return sum;
  }

  // The devices that the vendor's own plugin has there.
  std::int64_t left_to_plugin(const Node& node) const {
    std::int64_t sum = 0;
    for (const auto& [name, all] : node.spec()->allocatable.others) {
      if (!is_vendor_resource(name) || node.spec()->is_offering(name)) continue;
      sum += search_.displacement == nullptr
                 ? std::max<std::int64_t>(0, node.free_host().amount(name))
                 : all;
    }
    return sum;
  }

  // Leaves them with the smallest first, and of equals the fullest.
  void keep_promising(std::vector<NodeSet>& domains, const NodeSet& anchors) const {
    std::vector<std::int64_t> asked;
    asked.reserve(order_.size());
    for (const std::size_t member : order_)
      asked.push_back(seating_.pod(member).request.total_share());
    std::ranges::sort(asked);
    asked.resize(unit_.needed);
    const auto least = std::reduce(asked.begin(), asked.end());
    const auto is_anchor = [&](NodeId id) { return std::ranges::binary_search(anchors, id); };
    std::erase_if(domains, [&](const NodeSet& domain) {
      return share_in(domain) < least ||
             (!anchors.empty() && std::ranges::none_of(domain, is_anchor));
    });
    std::ranges::stable_sort(domains, {}, [&](const NodeSet& domain) {
      return std::pair(domain.size(), share_in(domain));
    });
  }

  // Leaves the unit seated there.
  const NodeSet* choose(const std::vector<NodeSet>& domains) {
    const NodeSet* best = nullptr;
    Quality best_quality;
    int steps_before_best = 0;
    int compared = 0;
    const auto is_rival = [&](std::size_t next) {
      return next < domains.size() &&
             (best == nullptr || search_.displacement != nullptr ||
              (domains[next].size() == best->size() && compared < kDomainsCompared));
    };
    for (std::size_t next = 0; is_rival(next); ++next) {
      const int steps_before = steps_;
      if (!seat_in(allowed_of(domains[next]))) continue;
      ++compared;
      const Quality quality = measure();
      if (best == nullptr || quality < best_quality) {
        std::tie(best, best_quality, steps_before_best) =
            std::tuple(&domains[next], quality, steps_before);
        if (!is_rival(next + 1)) return best;
      }
      seating_.roll_back(start_);
    }
    steps_ = steps_before_best;
    return best != nullptr && seat_in(allowed_of(*best)) ? best : nullptr;
  }

  NodeSet allowed_of(NodeSet domain) {
    if (!search_.nodes) return domain;
    if (sorted_nodes_.empty()) {
      sorted_nodes_.assign(everywhere_.begin(), everywhere_.end());
      std::ranges::sort(sorted_nodes_);
    }
    std::erase_if(domain,
                  [&](NodeId id) { return !std::ranges::binary_search(sorted_nodes_, id); });
    return domain;
  }

  Quality measure() const {
    Quality quality;
    if (search_.displacement != nullptr)
      quality.first = search_.displacement->harm(statement_.displaced(start_.steps));
    auto& sums = quality.second;
    for (const auto& [pod, placement] : statement_.seats(start_.steps)) {
      sums[0] += placement.score.heat;
      sums[1] -= placement.score.model_priority;
      sums[2] -= placement.score.link;
      sums[3] += placement.score.contention;
    }
    return quality;
  }

  bool roams(std::size_t member) const {
    const Pod& pod = seating_.pod(member);
    return gpus_lead_ && !pod.request.wants_gpus() && pod.constraints.affinity.empty() &&
           (unit_.needed > 1 || !unit_.job->level.empty());
  }

  bool seat_one_by_one(std::span<const NodeId> domain) {
    for (std::size_t next = 0; seating_.seated() < unit_.needed; ++next) {
      if (order_.size() - next < unit_.needed - seating_.seated()) return false;
      const std::size_t member = order_[next];
      if (seating_.seat_in_free_room(member, domain)) continue;
      if (roams(member) && seating_.seat_in_free_room(member, everywhere_)) continue;
      if (search_.displacement != nullptr)
        seating_.seat_by_displacing(member, roams(member) ? everywhere_ : domain);
    }
    return true;
  }

  // A gang that one member evicts may leave room that earlier members evicted others for.
  void spare_needless_victims(std::span<const NodeId> domain) {
    const Displacement& rule = *search_.displacement;
    const Bookings first = statement_.displaced(start_.steps);
    const Harm harm = rule.harm(first);
    Bookings of_gangs = first;
    std::erase_if(of_gangs, [&](const Booking* each) { return rule.cost(*each)->gang == nullptr; });
    if (of_gangs.empty() || rule.cost(*of_gangs.back())->harm == harm) return;
    const auto seat_after = [&](const Booking* gone) {
      seating_.roll_back(start_);
      if (gone != nullptr) seating_.displace(*gone);
      return seat_one_by_one(domain);
    };
    if (!seat_after(of_gangs.back()) || harm <= rule.harm(statement_.displaced(start_.steps)))
      seat_after(nullptr);
  }

  bool seat_in(std::span<const NodeId> domain) {
    if (seat_one_by_one(domain)) {
      if (search_.displacement != nullptr && unit_.needed > 1) spare_needless_victims(domain);
      if (search_.displacement == nullptr || seating_.stays_balanced()) return true;
    }
    seating_.roll_back(start_);
    const auto nodes_for = [&](std::size_t member) { return roams(member) ? everywhere_ : domain; };
    if (unit_.needed > 1 && search_.displacement == nullptr &&
        seat_tightly(seating_, order_, nodes_for, steps_))
      return true;
    seating_.roll_back(start_);
    return false;
  }

  Statement& statement_;
  const Ledger& ledger_;
  const Unit& unit_;
  const Search& search_;
  Seating seating_;
  const Seating::Mark start_;
  const std::span<const NodeId> everywhere_;
  NodeSet sorted_nodes_;
  std::vector<std::size_t> order_;
  const bool vendor_form_;
  bool gpus_lead_ = false;
  int steps_ = kTightFitSteps;
};

}  // namespace

Plan place_job(Statement& statement, const Unit& unit, const Search& search) {
  return Planner(statement, unit, search).plan();
}

bool placement_stands(const Ledger& ledger, const PendingPod& pod) {
  const auto& spec = ledger.node(pod.placement.node).spec();
  return spec && pod.placed_on && (spec == pod.placed_on || spec->same_gpus(*pod.placed_on));
}

bool place_as_booked(Statement& statement, const Unit& unit, const Search& search) {
  const Ledger& ledger = statement.ledger();
  Seating seating(statement, unit, search);
  const Seating::Mark start = seating.mark();
  // In the order of the plan, which a spread depends on.
  std::vector<std::size_t> order(unit.members.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t member) { return unit.members[member]->seat; });
  for (const std::size_t member : order) {
    const PendingPod& pod = *unit.members[member];
    const Placement& placement = pod.placement;
    if (seating.seated() < unit.needed && ledger.booking(pod.pod.ref.uid) != nullptr &&
        placement_stands(ledger, pod) && seating.allows(member, placement.node) &&
        seating.placer(member).fit().fits(ledger.node(placement.node), placement.gpus))
      seating.seat(member, placement);
  }
  if (seating.seated() == unit.needed) return true;
  seating.roll_back(start);
  return false;
}

}  // namespace cellshare
