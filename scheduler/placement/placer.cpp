#include "scheduler/placement/placer.hpp"

#include <algorithm>

#include "base/quantity.hpp"

namespace cellshare {
namespace {

// Places that few other pods can use go first: they come below any cost of packing.
constexpr std::int64_t kSpecial = -(std::int64_t{1} << 56);

// The smallest, and of those the fullest.
std::int64_t instance_packing(const Device& instance) {
  return kSpecial + (instance.memory_bytes / kMiB << 30) +
         (std::int64_t{instance.room.memory} << 20);
}

// A node of the vendor's plugin takes no share. The fullest is best.
Score plugin_score(const Node& node, const Request& request) {
  return {.packing = kSpecial + node.free_host().amount(request.demands.front().resource)};
}

const Demand* bounded_demand(const Request& request) {
  if (request.demands.size() != 1) return nullptr;
  const Demand& demand = request.demands.front();
  return demand.count == 1 || demand.share == kWholeGpu ? &demand : nullptr;
}

// The fullest GPU has least of it. Stated memory bounds how many such pods binpack can put there.
bool lives_on_idle_time(const Request& request, Policy usual) {
  return request.total_share() == 0 &&
         (request.policy.value_or(usual) != Policy::kBinpack || !request.wants_gpus() ||
          !std::ranges::all_of(request.demands, &Demand::states_memory));
}

std::vector<int> positions_in(const GpuMask& gpus, const Node& node) {
  std::vector<int> positions;
  for (int position = 0; position < std::ssize(node.gpus()); ++position) {
    if (gpus[position]) positions.push_back(position);
  }
  return positions;
}

}  // namespace

Placer::Placer(const Ledger& ledger, const Pod& pod, const Scoring& scoring)
    : ledger_(ledger),
      request_(pod.request),
      fit_(ledger, pod),
      packing_(request_.policy.value_or(scoring.policy), scoring.forecast, request_),
      seeks_quiet_(request_.guaranteed() || lives_on_idle_time(request_, scoring.policy)),
      bounded_(bounded_demand(request_)) {}

// Without the node's own part of the packing term.
Score Placer::score_one(const Node& node, int position, const Demand& demand) const {
  const Device& gpu = node.gpus()[position];
  const std::int64_t opening =
      gpu.wholly_free() ? packing_.on_opening(node.summary(), 1, gpu.free_direct_links) : 0;
  return {.heat = gpu.heat,
          .model_priority = request_.guaranteed() ? gpu.model_priority : 0,
          .contention = seeks_quiet_ ? gpu.load : 0,
          .packing = gpu.instance ? instance_packing(gpu) : opening + packing_.on_gpu(gpu, demand),
          .severed_links = gpu.free_links,
          .load = gpu.load};
}

GpuSet Placer::best_linked(const Node& node, std::span<const int> positions,
                           const Demand& demand) const {
  constexpr std::int64_t kHeatOutranksModel = std::int64_t{1} << 40;
  std::vector<SetCandidate> candidates;
  for (const int position : positions) {
    const Device& gpu = node.gpus()[position];
    const int speed = request_.guaranteed() ? gpu.model_priority : 0;
    // Whole GPUs all pack alike.
    const std::int64_t cost = demand.share == kWholeGpu ? 0
                              : seeks_quiet_            ? gpu.load
                                                        : score_one(node, position, demand).packing;
    candidates.push_back({position, gpu.heat * kHeatOutranksModel - speed, gpu.load, cost});
  }
  std::vector<int> free;
  for (int position = 0; position < std::ssize(node.gpus()); ++position) {
    if (node.gpus()[position].wholly_free()) free.push_back(position);
  }
  return *best_set(node.spec()->links, candidates, free, demand.count);
}

Score Placer::score_of(const Node& node, const Assignment& gpus) const {
  Score score{.packing = packing_.on_node(node.summary())};
  GpuMask all;
  for (std::size_t number = 0; number < gpus.size(); ++number) {
    all |= gpus[number];
    if (request_.demands[number].count == 1) continue;
    const GpuSet set =
        best_linked(node, positions_in(gpus[number], node), request_.demands[number]);
    score.weakest_link = score.link == 0 ? set.weakest : std::min(score.weakest_link, set.weakest);
    score.link += set.score;
    score.boundaries += set.boundaries;
    score.severed_links += set.severed;
  }
  int opened = 0;
  std::optional<int> slowest;
  for (const int position : positions_in(all, node)) {
    const Device& gpu = node.gpus()[position];
    const Booked load = request_.on(gpus, position, gpu.memory_bytes);
    score.heat += gpu.heat;
    score.load += gpu.load;
    score.packing += packing_.on_gpu(
        gpu, gpus.size() == 1 ? request_.demands.front()
                              : Demand{.share = load.share, .memory_bytes = load.bytes});
    opened += gpu.wholly_free() ? 1 : 0;
    slowest = std::min(slowest.value_or(gpu.model_priority), gpu.model_priority);
  }
  if (opened > 0) score.packing += packing_.on_opening(node.summary(), opened, 0);
  if (request_.guaranteed()) score.model_priority = slowest.value_or(0);
  if (seeks_quiet_) score.contention = score.load;
  return score;
}

Preference Placer::preference_on(const Node& node) const {
  return [this, &node](std::size_t number, const Assignment& so_far, std::vector<int>& positions) {
    const Demand& demand = request_.demands[number];
    const auto own_share = [&](int position) { return request_.on(so_far, position, 0).share; };
    // An init container looks first at the room that its pod has anyway.
    std::vector<int> reused = positions;
    std::erase_if(reused,
                  [&](int position) { return own_share(position) < std::max(1, demand.share); });
    const auto& best = demand.init && std::ssize(reused) >= demand.count ? reused : positions;
    const std::vector<int> first = demand.count > 1 || &best == &reused
                                       ? best_linked(node, best, demand).gpus
                                       : std::vector<int>{};
    std::ranges::stable_sort(positions, {}, [&](int position) {
      const Device& gpu = node.gpus()[position];
      Score score = score_one(node, position, demand);
      if (const int own = own_share(position); own > 0) {  // it is opened, and fuller by that
        const auto less = [&](int room) { return static_cast<std::int16_t>(room - own); };
        score.packing = packing_.on_room({less(gpu.room.share), less(gpu.room.memory)},
                                         Packing::need(demand, gpu.memory_bytes));
        score.severed_links = 0;
        score.contention += seeks_quiet_ ? own : 0;
      }
      return std::pair(std::ranges::count(first, position) == 0, score.rank());
    });
  };
}

// The request must fit there.
Placement Placer::place(NodeId id) const {
  const Node& node = ledger_.node(id);
  Placement placement{.node = id, .gpus = Assignment(request_.demands.size())};
  if (request_.wants_gpus() && !fit_.books_on(node)) {
    placement.score = plugin_score(node, request_);
    return placement;
  }
  if (request_.demands.size() > 1) {
    // Each search is bounded, and only the plain one is sure to get as far as Fit did.
    auto gpus = first_assignment(fit_, node, preference_on(node));
    placement.gpus = gpus ? std::move(*gpus) : *first_assignment(fit_, node);
  } else if (request_.wants_gpus() && request_.demands.front().count == 1) {
    const Demand& demand = request_.demands.front();
    int best = -1;
    for (int position = 0; position < std::ssize(node.gpus()); ++position) {
      if (!fit_.takes(node, position, demand)) continue;
      const Score score = score_one(node, position, demand);
      if (best < 0 || score.rank() < placement.score.rank()) {
        best = position;
        placement.score = score;
      }
    }
    placement.gpus.front().set(best);
    if (!node.gpus()[best].instance) placement.score.packing += packing_.on_node(node.summary());
    return placement;
  } else if (request_.wants_gpus()) {
    const Demand& demand = request_.demands.front();
    std::vector<int> positions;
    for (int position = 0; position < std::ssize(node.gpus()); ++position) {
      if (fit_.takes(node, position, demand)) positions.push_back(position);
    }
    for (const int position : best_linked(node, positions, demand).gpus)
      placement.gpus.front().set(position);
  }
  placement.score = score_of(node, placement.gpus);
  return placement;
}

std::optional<Placement> Placer::on(NodeId id) const {
  return fit_.fits(ledger_.node(id)) ? std::optional(place(id)) : std::nullopt;
}

std::vector<Placement> Placer::all_on(NodeId id) const {
  const Node& node = ledger_.node(id);
  std::vector<Placement> placements;
  if (!fit_.fits(node)) return placements;
  if (!fit_.books_on(node)) return {place(id)};
  each_assignment(fit_, node, preference_on(node), [&](const Assignment& gpus) {
    placements.push_back({id, gpus, score_of(node, gpus)});
    return false;
  });
  return placements;
}

// Builds, from the summary alone, a score that no placement on the node can beat. It stops at the
// first term that settles the comparison, since the later ones cost more to work out.
inline bool Placer::may_reach(const Node& node, const Score& rival, bool wins_ties) const {
  const NodeSummary& summary = node.summary();
  const int count = bounded_ == nullptr ? 0 : bounded_->count;
  Score bound;
  if (request_.wants_gpus()) {
    if (!fit_.books_on(node)) return true;
    if (!fit_.may_fit(summary)) return false;
    if (!summary.complete || bounded_ == nullptr) return true;
    bound = {.heat = summary.heat * count,
             .model_priority = request_.guaranteed() ? summary.model_priority : 0,
             .contention = seeks_quiet_ ? summary.load * count : 0,
             .load = summary.load * count};
  }
  if (count > 1) {
    const BestLinks& links = node.best_links(count);
    bound.link = links.score;
    bound.weakest_link = links.weakest;
    bound.boundaries = links.boundaries;
    bound.severed_links = links.severed;
  }
  if (const auto order = bound.above_packing() <=> rival.above_packing(); std::is_neq(order))
    return std::is_lt(order);

  if (count > 0) {
    constexpr std::int64_t kNoRoom = std::int64_t{1} << 58;  // far above any cost
    const Room need = Packing::need(*bounded_, summary.gpu_bytes);
    const std::int64_t opening =
        summary.free_gpus > 0
            ? packing_.on_opening(summary, count, count == 1 ? summary.free_direct_links : 0)
            : 0;
    // Any GPU but the quietest would already have lost on contention.
    const unsigned wanted_offers = seeks_quiet_ ? summary.quietest : ~0U;
    std::int64_t on_whole = kNoRoom;
    std::int64_t on_part = kNoRoom;
    // Without branches, which would be mispredicted half the time.
    for (int offer = 0; offer < summary.offer_count; ++offer) {
      const Room room = summary.offers[offer];
      const std::int64_t unfit = (room.share - need.share) | (room.memory + 1 - need.memory) |
                                 (static_cast<int>(wanted_offers >> offer & 1) - 1);
      const std::int64_t cost = packing_.on_room(room, need) + (unfit >> 63 & kNoRoom * 2);
      const std::int64_t partial = std::int64_t{room.share - kWholeGpu} >> 63;
      on_whole = std::min(on_whole, cost + (partial & kNoRoom * 2));
      on_part = std::min(on_part, cost + (~partial & kNoRoom * 2));
    }
    const std::int64_t least = std::min(on_whole, on_part);
    if (least == kNoRoom) return false;
    const std::int64_t on_model = packing_.on_model(summary.model, bounded_->share);
    on_whole += opening;
    bound.packing = count * (least + on_model) + opening;
    if (count == 1) {
      bound.packing = std::min(on_whole, on_part) + on_model;
      bound.severed_links = on_whole < on_part ? summary.free_links : 0;
    }
  }
  if (packing_.node_costs_over(summary, rival.packing - bound.packing)) return false;
  bound.packing += packing_.on_node(summary);
  if (bound.packing != rival.packing) return bound.packing < rival.packing;
  return wins_ties ? bound.rank() <= rival.rank() : bound.rank() < rival.rank();
}

std::optional<Placement> Placer::best(std::span<const NodeId> candidates,
                                      const Allowed& allowed) const {
  std::optional<Placement> best;
  for (const NodeId id : candidates) {
    const Node& node = ledger_.node(id);
    if (best && !may_reach(node, best->score, id < best->node)) continue;
    if (!fit_.fits(node) || (allowed && !allowed(id))) continue;
    Placement placement = place(id);
    if (!best || std::pair(placement.score.rank(), id) < std::pair(best->score.rank(), best->node))
      best = std::move(placement);
  }
  return best;
}

}  // namespace cellshare
