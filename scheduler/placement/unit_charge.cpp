#include "scheduler/placement/unit_charge.hpp"

#include <algorithm>
#include <array>

#include "topology/model.hpp"

namespace cellshare {

std::set<GpuKind> kinds_for(const Ledger& ledger, const Unit& unit) {
  std::set<GpuKind> kinds;
  for (const Node& node : ledger.nodes()) {
    GpuKind last;
    for (const Device& gpu : node.gpus()) {
      if (GpuKind::of(gpu) == last) continue;
      last = GpuKind::of(gpu);
      kinds.insert(last);
    }
  }
  std::erase_if(kinds, [&](const GpuKind& kind) {
    return std::ranges::none_of(
        std::span(unit.members).first(unit.needed), [&](const PendingPod* each) {
          const Request& request = each->pod.request;
          return request.wants_gpus() && allows_model(request.models, ledger.models()[kind.model]);
        });
  });
  return kinds;
}

Charge charge_on(const Unit& unit, const GpuKind& kind) {
  Charge asked;
  for (const PendingPod* member : std::span(unit.members).first(unit.needed)) {
    const Request& request = member->pod.request;
    const auto peak = [&](std::int64_t Charge::*figure) {
      return request.peak([&](std::size_t each) {
        const Demand& demand = request.demands[each];
        const Booked load = request.sharing.exclusion.empty() ? demand.on(kind.bytes)
                                                              : Booked{kWholeGpu, kind.bytes};
        return Charge::of(load, kind.bytes, kind.part).*figure * demand.count;
      });
    };
    asked.add({peak(&Charge::share), peak(&Charge::bytes), peak(&Charge::weight)});
  }
  return asked;
}

std::optional<Reason> allowance_obstacle(const Ledger& ledger, const Unit& unit) {
  const Allowance* allowance = ledger.quotas().find(unit.job->ns);
  // Such members may share a GPU that counts only once.
  const auto may_count_less = [](const PendingPod* each) {
    return !each->pod.request.sharing.exclusion.empty();
  };
  if (allowance == nullptr || std::ranges::any_of(unit.members, may_count_less))
    return std::nullopt;
  const std::set<GpuKind> kinds = kinds_for(ledger, unit);
  std::optional<Reason> least;
  for (const GpuKind& kind : kinds) {
    // Spread over several models, it may be within each one's own limit.
    const bool is_only_model = kinds.begin()->model == kinds.rbegin()->model;
    const ModelId model = is_only_model ? kind.model : Grant::kUnknownModel;
    auto reason = allowance->obstacle(std::array{std::pair(model, charge_on(unit, kind))}, {});
    if (!reason) return std::nullopt;
    if (!least || reason->asked < least->asked) least = std::move(reason);
  }
  return least;
}

}  // namespace cellshare
