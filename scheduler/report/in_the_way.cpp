#include "scheduler/report/in_the_way.hpp"

#include <algorithm>

#include "scheduler/placement/fit.hpp"
#include "scheduler/placement/node_filters.hpp"

namespace cellshare {
namespace {

// The server holds the engine meanwhile, and each plan takes longer the larger the gang.
constexpr int kMostMembersPlanned = 16;
constexpr int kMostPlans = 32;

// The small ones first: if they can stay, that leaves few to wait for.
Bookings pods_that_may_end(const Node& node) {
  Bookings pods(node.bookings().begin(), node.bookings().end());
  std::erase_if(pods, [](const Booking* each) { return is_reservation(each->phase); });
  std::ranges::sort(pods, {}, [](const Booking* each) {
    const auto share = each->gpus.empty() ? 0 : std::ssize(each->gpus) * each->gpus.front().share;
    return std::tuple(share, each->host.cpu_milli, each->name, each->ns);
  });
  return pods;
}

// Of pods that are set aside, puts back those that can stay, and names the rest.
template <typename Test>
std::vector<std::string> indispensable(Trial& trial, const Bookings& pods, Test fits) {
  std::vector<std::string> names;
  for (const Booking* each : pods) {
    trial.put_back(each);
    if (fits()) continue;
    trial.set_aside(each);
    names.push_back(each->full_name());
  }
  return names;
}

}  // namespace

std::vector<std::string> pods_in_the_way(Inquiry& inquiry, const Pod& pod, NodeId id) {
  Trial& trial = inquiry.trial();
  const Node& node = trial.ledger().node(id);
  const auto fits = [&] { return Fit(trial.ledger(), pod).fits(node) && has_host_room(pod, node); };
  const Bookings others = pods_that_may_end(node);
  const std::size_t start = trial.mark();
  for (const Booking* each : others) trial.set_aside(each);
  auto names = fits() ? indispensable(trial, others, fits) : std::vector<std::string>{};
  trial.roll_back(start);
  return names;
}

std::vector<std::string> pods_in_gangs_way(Inquiry& inquiry, const Job& gang,
                                           std::span<const NodeId> nodes) {
  if (gang.needed() > kMostMembersPlanned) return {};
  Trial& trial = inquiry.trial();
  int plans_left = kMostPlans;
  const auto fits = [&] { return plans_left-- > 0 && !inquiry.outlook().obstacle; };
  const std::size_t start = trial.mark();
  Bookings others;
  bool is_enough = false;
  for (const NodeId id : nodes) {
    Bookings here = pods_that_may_end(trial.ledger().node(id));
    std::erase_if(here, [&](const Booking* each) { return each->job == &gang; });
    if (here.empty()) continue;
    for (const Booking* each : here) trial.set_aside(others.emplace_back(each));
    is_enough = fits();
    if (is_enough || plans_left <= 0) break;
  }
  plans_left = kMostPlans;
  auto names = is_enough ? indispensable(trial, others, fits) : std::vector<std::string>{};
  trial.roll_back(start);
  return names;
}

}  // namespace cellshare
