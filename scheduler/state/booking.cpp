#include "scheduler/state/booking.hpp"

#include <algorithm>

namespace cellshare {

std::shared_ptr<const Traits> traits_of(const Pod& pod, std::vector<ContainerGrants> containers) {
  Traits traits{pod.request.sharing, pod.constraints.ports, pod.constraints.anti_affinity,
                std::move(containers), pod.gang};
  if (!pod.gang.name.empty()) traits.controller = pod.controller;
  return traits == Traits{} ? nullptr : std::make_shared<const Traits>(std::move(traits));
}

const Traits& Booking::traits() const {
  static const Traits kNone;
  return shared_traits ? *shared_traits : kNone;
}

bool Booking::meets_any(const std::set<PodTerm>& terms) const {
  return std::ranges::any_of(terms, [&](const PodTerm& each) { return each.selects(ns, labels); });
}

bool Booking::is_on(int position) const {
  return std::ranges::count(gpus, position, &Grant::position) > 0;
}

}  // namespace cellshare
