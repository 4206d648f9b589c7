#include "scheduler/placement/tight_fit.hpp"

#include <algorithm>

namespace cellshare {
namespace {

constexpr std::size_t kMostMembers = 16;

class TightFit {
 public:
  using NodesFor = std::function<std::span<const NodeId>(std::size_t)>;

  TightFit(Seating& seating, std::span<const std::size_t> order, const NodesFor& nodes_for,
           int& steps)
      : seating_(seating), order_(order), nodes_for_(nodes_for), steps_(steps) {}

  // `first_node` keeps equal members in the order of their nodes, since the rest is repetition.
  bool seat_from(std::size_t next, NodeId first_node) {
    const std::size_t missing = seating_.unit().needed - seating_.seated();
    // Members wait for their turn in a spread, so only the counts after the last of them matter.
    if (next > 0 && spreads(next - 1) && (missing == 0 || !spreads(next)) &&
        !seating_.is_balanced())
      return false;
    if (missing == 0) return true;
    if (order_.size() - next < missing) return false;
    const std::size_t member = order_[next];
    const bool twin_follows = next + 1 < order_.size() && are_twins(member, order_[next + 1]);
    for (const NodeId id : nodes_for_(member)) {
      if (id < first_node || !seating_.placer(member).fit().fits(seating_.ledger().node(id)) ||
          !seating_.allows(member, id, static_cast<int>(missing) - 1))
        continue;
      for (const Placement& placement : seating_.placer(member).all_on(id)) {
        if (--steps_ < 0) return false;
        const Seating::Mark mark = seating_.mark();
        seating_.seat(member, placement);
        if (seat_from(next + 1, twin_follows ? id : 0)) return true;
        seating_.roll_back(mark);
      }
    }
    return seat_from(next + 1, 0);
  }

  bool are_twins(std::size_t one, std::size_t other) const {
    const auto& members = seating_.unit().members;
    const auto plain = [](const PendingPod* each) {
      return !each->has_rejections && !each->pod.constraints.opaque();
    };
    return members[one]->shape == members[other]->shape && plain(members[one]) &&
           plain(members[other]) && !seating_.has_rules();
  }

 private:
  bool spreads(std::size_t place) const {
    return place < order_.size() && !seating_.pod(order_[place]).constraints.spreads.empty();
  }

  Seating& seating_;
  std::span<const std::size_t> order_;
  const NodesFor& nodes_for_;
  int& steps_;
};

}  // namespace

bool seat_tightly(Seating& seating, std::span<const std::size_t> order,
                  const TightFit::NodesFor& nodes_for, int& steps) {
  if (order.size() > kMostMembers || steps <= 0) return false;
  TightFit search(seating, order, nodes_for, steps);
  // One by one misses nothing for equal members that each take one GPU, or whole ones.
  const auto& demands = seating.pod(order.front()).request.demands;
  const bool simple = demands.empty() || (demands.size() == 1 &&
                                          (demands[0].count == 1 || demands[0].share == kWholeGpu));
  const auto is_twin = [&](std::size_t member) { return search.are_twins(order.front(), member); };
  return !(simple && std::ranges::all_of(order, is_twin)) && search.seat_from(0, 0);
}

}  // namespace cellshare
