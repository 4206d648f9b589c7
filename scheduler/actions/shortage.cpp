#include "scheduler/actions/shortage.hpp"

#include <algorithm>

#include "scheduler/placement/domains.hpp"
#include "scheduler/placement/new_room.hpp"
#include "scheduler/placement/node_filters.hpp"
#include "scheduler/placement/seating.hpp"
#include "scheduler/policy/order.hpp"
#include "scheduler/policy/start.hpp"

namespace cellshare {
namespace {

// The rest of the queue has its turn when these have nodes. A gang is never split.
constexpr std::size_t kMostNeeds = 500;

bool is_unused(const Node& node) {
  return std::ranges::none_of(node.bookings(), [](const Booking* each) {
    return each->has_gpus() || has_vendor_resource(each->host);
  });
}

// The key on which the pod's likes must be apart.
std::string apart_on(const Pod& pod) {
  for (const PodTerm& term : pod.constraints.anti_affinity) {
    if (term.selects(pod.ref.ns, pod.labels)) return term.topology_key;
  }
  return pod.constraints.ports.empty() ? "" : "kubernetes.io/hostname";
}

class ShortageSearch {
 public:
  explicit ShortageSearch(Cycle& cycle)
      : cycle_(cycle),
        statement_(cycle.state),
        ledger_(statement_.ledger()),
        search_(cycle.search(Evidence::kNone)) {
    for (const auto& [id, job] : cycle.state.keeping()) {
      for (const Booking* each : job->in(Phase::kVacant, Phase::kReserved))
        statement_.set_aside(each);
    }
  }

  Shortage find(std::string_view usual_resource) {
    for (Job* job : FairQueue::forecast(cycle_.state)) {
      if (needs_.size() >= kMostNeeds) break;
      if (!job->waiting.begin()->second->queued || start_obstacle(cycle_.state, *job) ||
          job->count(Phase::kNominated) > 0 || cycle_.now < job->evict_after)
        continue;
      for (const Unit& unit : units_of(cycle_.state, *job)) consider(unit);
    }
    Shortage shortage{pack_needs(std::move(needs_), usual_resource)};
    for (const auto& [pod, placement] : statement_.seats())
      shortage.counted_on.insert(placement.node);
    return shortage;
  }

 private:
  using Charges = std::map<ModelId, Charge>;

  void consider(const Unit& unit) {
    if (std::ranges::none_of(unit.members,
                             [](const PendingPod* each) { return each->pod.request.wants_gpus(); }))
      return;
    const auto kind = kind_of(unit);
    const bool fits_nowhere = kind && roomless_.contains(*kind);
    if (!fits_nowhere) {
      const Plan plan = place_job(statement_, unit, search_);
      if (plan || plan.obstacle->cause == Cause::kGangSharesClaim) return;
      if (kind) roomless_.insert(*kind);
    }
    // New nodes are in no cell of the cell file.
    const std::string& level = unit.job->level;
    if (!level.empty() && lower(level) != "node" &&
        std::ranges::count(cell_levels(ledger_), lower(level)) > 0)
      return;
    const std::size_t before = statement_.mark();
    std::vector<Need> needs;
    if (list_needs(unit, needs) &&
        !std::ranges::all_of(needs, std::bind_front(&ShortageSearch::asks_by_itself, this)) &&
        charge(needs)) {
      std::ranges::move(needs, std::back_inserter(needs_));
    } else {
      statement_.roll_back(before);
    }
  }

  // Of the members that the free room does not hold. False if new nodes would not help one of them.
  bool list_needs(const Unit& unit, std::vector<Need>& needs) {
    const std::string& level = unit.job->level;
    NodeSet room = unit.needed > 1 ? ledger_.all_nodes() : NodeSet{};
    // The rest of a level's room may be in another domain than the new nodes.
    if (!level.empty())
      std::erase_if(
          room, [&](NodeId id) { return lower(level) == "node" || !is_unused(ledger_.node(id)); });
    Seating seating(statement_, unit, search_);
    std::set<std::size_t> unseatable;  // shapes
    for (std::size_t member = 0; member < unit.needed; ++member) {
      const PendingPod& waiting = *unit.members[member];
      if (!waiting.pod.request.wants_gpus()) continue;
      const bool is_new_shape = !unseatable.contains(waiting.shape);
      if (is_new_shape && seating.seat_in_free_room(member, room)) continue;
      unseatable.insert(waiting.shape);
      const auto [known, added] = prospects_.try_emplace(waiting.shape);
      if (added) known->second = prospect_for(ledger_, waiting);
      if (!known->second || (is_new_shape && (unit.needed == 1 || level.empty()) &&
                             is_held_back(waiting, *known->second)))
        return false;
      const std::string apart = apart_on(waiting.pod);
      const std::string group = !level.empty()  ? unit.job->id
                                : apart.empty() ? ""
                                                : std::to_string(waiting.shape);
      needs.push_back(
          {&waiting.pod, &*known->second, group, apart, lower(level) == "node" ? "node" : level});
    }
    return true;
  }

  // By something other than room, which one more node would not change.
  bool is_held_back(const PendingPod& waiting, const Prospect& prospect) const {
    const Pod& pod = waiting.pod;
    // kube-scheduler stops at a missing claim, before it asks us.
    const bool is_unheard = pod.constraints.has_claims && !waiting.verdict && !pod.gated;
    if (!is_unheard && !waiting.has_rejections && !pod.constraints.opaque()) return false;
    return std::ranges::any_of(prospect.nodes, [&](NodeId id) {
      const Node& node = ledger_.node(id);
      return !spec_obstacle(pod.constraints, *node.spec()) && !host_obstacle(pod, node) &&
             (is_unheard || (is_unused(node) && !node.closed()));
    });
  }

  // An autoscaler sees for itself that such a pod lacks a node.
  bool asks_by_itself(const Need& need) const {
    return need.pod->request.in_vendor_form() && !need.pod->gated &&
           std::ranges::none_of(need.prospect->nodes, [&](NodeId id) {
             const Node& node = ledger_.node(id);
             return !spec_obstacle(need.pod->constraints, *node.spec()) &&
                    !host_obstacle(*need.pod, node);
           });
  }

  // False if their quota or limit would not let them start, after those ahead of them.
  bool charge(const std::vector<Need>& needs) {
    const Pod& pod = *needs.front().pod;
    const Resources& host = pod.request.host;
    std::map<const Allowance*, Charges> sums;
    for (const Allowance* each = ledger_.quotas().find(pod.ref.ns); each != nullptr;
         each = each->above()) {
      Charges& charges = sums[each] = charged_[each];
      for (const Need& need : needs) {
        const Booked load = need.load();
        const std::int64_t size = need.prospect->gpu_bytes;
        charges[need.prospect->model].add(Charge::of({load.share, size > 0 ? load.bytes : 0}, size),
                                          need.gpus());
      }
      const std::vector<std::pair<ModelId, Charge>> asked(charges.begin(), charges.end());
      if (each->obstacle(asked, host.amount(kNvidiaGpu) > 0 ? Resources{} : host)) return false;
    }
    for (auto& [allowance, charges] : sums) charged_[allowance] = std::move(charges);
    return true;
  }

  Cycle& cycle_;
  Statement statement_;
  const Ledger& ledger_;
  const Search search_;
  std::set<std::size_t> roomless_;                            // by kind
  std::map<std::size_t, std::optional<Prospect>> prospects_;  // by shape
  std::map<const Allowance*, Charges> charged_;
  std::vector<Need> needs_;
};

}  // namespace

Shortage find_shortage(Cycle& cycle, std::string_view usual_resource) {
  return ShortageSearch(cycle).find(usual_resource);
}

}  // namespace cellshare
