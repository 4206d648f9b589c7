#include "scheduler/placement/victims.hpp"

#include <algorithm>

#include "scheduler/placement/node_filters.hpp"

namespace cellshare {
namespace {

// A pod that may go.
struct Tenant {
  const Booking* booking;
  Displacement::Cost cost;
  bool gone = false;

  bool goes_with(const Tenant& other) const {
    return booking == other.booking || (cost.gang != nullptr && cost.gang == other.cost.gang);
  }
};

class Guess {
 public:
  Guess(const Pod& pod, const Fit& fit, const Node& node, const Displacement& rule,
        const Bookings& spared)
      : pod_(pod), fit_(fit), node_(node) {
    tenants_.reserve(node.bookings().size());
    for (const Booking* booking : node.bookings()) {
      if (const auto cost = rule.cost(*booking); cost && std::ranges::count(spared, booking) == 0)
        tenants_.push_back({booking, *cost, cost->harm.pods == 0});
    }
  }

  bool hopeless() const { return tenants_.empty(); }

  bool take(const Booking* booking) {
    const auto tenant = std::ranges::find(tenants_, booking, &Tenant::booking);
    if (tenant != tenants_.end()) take(*tenant);
    return tenant != tenants_.end();
  }

  bool clear_host() {
    if (!pod_.constraints.ports.empty()) {
      for (const Booking* other : node_.bookings()) {
        if (ports_conflict(pod_.constraints, *other) && !take(other)) return false;
      }
    }
    if (!pod_.request.host.lacking_in(node_.free_host())) return true;
    const bool lacks_gpus = fit_.books_on(node_) && !fit_.may_fit(node_.summary());
    while (true) {
      Resources free = node_.free_host();
      for (const Tenant& each : tenants_) free.add(each.booking->host, each.gone ? 1 : 0);
      const auto lacking = pod_.request.host.lacking_in(free);
      if (!lacking) return true;
      const auto missing = pod_.request.host.amount(*lacking) - free.amount(*lacking);
      const auto dislike = [&](const Tenant& each) {
        const auto gain = each.gone ? 0 : std::min(missing, each.booking->host.amount(*lacking));
        return std::tuple(gain <= 0, each.cost.harm.highest,
                          -static_cast<double>(gain) / std::max(each.cost.harm.pods, 1.0),
                          lacks_gpus == each.booking->gpus.empty());
      };
      const auto best = std::ranges::min_element(tenants_, {}, dislike);
      if (std::get<0>(dislike(*best))) return false;
      take(*best);
    }
  }

  // Takes the least harmful GPU, as many times as the pod asks for one.
  bool clear_gpus() {
    const auto& demands = pod_.request.demands;
    if (!fit_.books_on(node_)) return true;
    if (demands.size() != 1) {
      for (Tenant& each : tenants_) {
        if (!each.booking->gpus.empty()) take(each);
      }
      return true;
    }
    GpuMask closed;
    for (int gpu = 0; gpu < std::ssize(node_.gpus()); ++gpu) closed[gpu] = !is_worth_clearing(gpu);
    std::vector<Tenant*> best;
    std::vector<Tenant*> going;
    for (int taken = 0; taken < demands.front().count; ++taken) {
      std::optional<std::pair<Harm, int>> least;
      for (int gpu = 0; gpu < std::ssize(node_.gpus()); ++gpu) {
        const auto harm = closed[gpu] ? std::nullopt : clear(gpu, going);
        if (!harm || (least && least->first <= *harm)) continue;
        least.emplace(*harm, gpu);
        std::swap(best, going);
      }
      if (!least) return false;
      closed.set(least->second);
      for (Tenant* each : best) take(*each);
    }
    return true;
  }

  Clearing result() const {
    Clearing clearing{harm_};
    for (const Tenant& each : tenants_) {
      if (each.gone) clearing.pods.push_back(each.booking);
    }
    return clearing;
  }

 private:
  void take(Tenant& tenant) {
    if (tenant.gone) return;
    harm_.add(tenant.cost.harm);
    for (Tenant& each : tenants_) each.gone = each.gone || each.goes_with(tenant);
  }

  bool is_worth_clearing(int gpu) const {
    const Demand& demand = pod_.request.demands.front();
    const auto frees_quota = [&](const Tenant& each) { return each.booking->ns == pod_.ref.ns; };
    const Booked load = demand.on(node_.gpus()[gpu].memory_bytes);
    return fit_.could_take(node_, gpu, demand) &&
           (!is_over_allowance(fit_.obstacle_on(node_, gpu, load, demand.count)) ||
            std::ranges::any_of(tenants_, frees_quota));
  }

  // Who must go from one GPU, beyond those that go already.
  std::optional<Harm> clear(int position, std::vector<Tenant*>& going) {
    const Device& gpu = node_.gpus()[position];
    const Demand& demand = pod_.request.demands.front();
    const Booked load = demand.on(gpu.memory_bytes);
    const auto takes = [&](const Tenant* each) {
      return std::ranges::find(each->booking->gpus, position, &Grant::position)->booked();
    };
    Tenancy staying = gpu.taken;
    const auto has_room = [&] {
      return staying.leaves(load.share) && gpu.bytes_beside(staying) >= load.bytes;
    };
    going.clear();
    for (Tenant& each : tenants_) {
      if (!each.booking->is_on(position)) continue;
      staying.add(takes(&each), -1);
      if (!each.gone) going.push_back(&each);
    }
    if (!has_room()) return std::nullopt;

    // Lets them stay while there is room. First the higher priorities, but only as far as that
    // lowers the highest victim's; then the small ones, since one large victim beats many.
    const auto stays = [&](const Tenant* each) {
      staying.add(takes(each));
      if (has_room() && pod_.request.sharing.tolerates(each->booking->traits().sharing))
        return true;
      staying.add(takes(each), -1);
      return false;
    };
    // One victim that frees several GPUs is cheaper for each, if the pod needs them.
    const auto pods = [&](const Tenant* each) {
      return each->cost.harm.pods /
             std::min<double>(demand.count, static_cast<double>(each->booking->gpus.size()));
    };
    if (going.size() > 1) {
      const auto highest_of = [](const Tenant* each) { return each->cost.harm.highest; };
      std::ranges::stable_sort(going, std::greater{}, highest_of);
      const Tenancy before = staying;
      const auto first = std::ranges::find_if_not(going, stays);
      const auto highest = highest_of(first == going.end() ? going.back() : *first);
      staying = before;
      const bool short_of_share = !gpu.taken.leaves(load.share);
      std::ranges::stable_sort(going, {}, [&](const Tenant* each) {
        const auto size = short_of_share ? takes(each).share : takes(each).bytes;
        return std::pair(highest_of(each) <= highest, static_cast<double>(size) / pods(each));
      });
    }
    std::erase_if(going, stays);
    Harm harm;
    for (const Tenant* each : going)
      harm.add({each->cost.harm.highest, pods(each), each->cost.harm.priorities});
    return harm;
  }

  const Pod& pod_;
  const Fit& fit_;
  const Node& node_;
  std::vector<Tenant> tenants_;
  Harm harm_;
};

}  // namespace

Harm Displacement::harm(const Bookings& pods) const {
  Harm sum;
  std::vector<const Job*> gangs;
  for (const Booking* pod : pods) {
    const auto [each, gang] = cost(*pod).value_or(Cost{});
    if (gang != nullptr && std::ranges::count(gangs, gang) > 0) continue;
    if (gang != nullptr) gangs.push_back(gang);
    sum.add(each);
  }
  return sum;
}

std::optional<Clearing> guess_clearing(const Pod& pod, const Fit& fit, const Node& node,
                                       const Displacement& rule, const Bookings& must_go,
                                       bool on_host) {
  if (fit.books_on(node) && node.closed()) return std::nullopt;
  for (Bookings spared;;) {
    Guess guess(pod, fit, node, rule, spared);
    const auto take = [&](const Booking* each) { return guess.take(each); };
    if (guess.hopeless() || !std::ranges::all_of(must_go, take) ||
        (on_host && !guess.clear_host()) || !guess.clear_gpus())
      return std::nullopt;
    Clearing clearing = guess.result();
    const Booking* extra = rule.one_too_many(clearing.pods);
    if (extra == nullptr) return clearing;
    spared.push_back(extra);
  }
}

std::optional<Clearing> check_clearing(Trial& trial, const Pod& pod, const Fit& fit,
                                       const Node& node, const Displacement& rule, Bookings guess,
                                       const Bookings& must_go, bool on_host) {
  const auto fits = [&] { return fit.fits(node) && (!on_host || has_host_room(pod, node)); };
  const std::size_t start = trial.mark();
  std::vector<Tenant> tenants;
  for (const Booking* each : guess) {
    tenants.push_back({each, *rule.cost(*each), true});
    trial.set_aside(each);
  }
  const bool enough = fits();
  // The dearest get the first chance to stay, and of equals the smallest.
  std::ranges::stable_sort(tenants, {}, [](const Tenant& each) {
    int share = 0;
    for (const Grant& grant : each.booking->gpus) share += grant.share;
    return std::tuple(~each.cost.harm.highest, -each.cost.harm.pods, share);
  });
  for (auto tenant = tenants.begin(); enough && tenant != tenants.end(); ++tenant) {
    const auto with_it = [&](const Tenant& each) { return each.goes_with(*tenant); };
    if (tenant->cost.harm.pods == 0 || std::any_of(tenants.begin(), tenant, with_it)) continue;
    const std::size_t before = trial.mark();
    bool required = false;
    for (const Tenant& each : tenants) {
      if (!with_it(each)) continue;
      required = required || std::ranges::count(must_go, each.booking) > 0;
      trial.put_back(each.booking);
    }
    if (required || !fits()) trial.roll_back(before);
  }
  std::erase_if(guess, [](const Booking* each) { return !each->aside; });
  trial.roll_back(start);
  if (!enough || rule.one_too_many(guess) != nullptr) return std::nullopt;
  const Harm harm = rule.harm(guess);
  return Clearing{harm, std::move(guess)};
}

}  // namespace cellshare
