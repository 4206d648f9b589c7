#include "scheduler/placement/assignments.hpp"

#include <algorithm>
#include <numeric>

namespace cellshare {
namespace {

constexpr int kMostSteps = 2000;

class AssignmentSearch {
 public:
  AssignmentSearch(const Fit& fit, const Node& node, const Preference& prefer,
                   const std::function<bool(const Assignment&)>& accept)
      : fit_(fit),
        node_(node),
        request_(fit.request()),
        prefer_(prefer),
        accept_(accept),
        order_(request_.demands.size()),
        gpus_(request_.demands.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    // Init containers last, so that they find the room that they can reuse. Large demands first.
    std::ranges::stable_sort(order_, {}, [&](std::size_t number) {
      const Demand& demand = request_.demands[number];
      return std::tuple(demand.init, -demand.share * demand.count, -demand.memory_bytes);
    });
  }

  bool assign(std::size_t depth) {
    if (depth == order_.size()) return !fit_.quota_obstacle(node_, gpus_) && accept_(gpus_);
    const std::size_t number = order_[depth];
    std::vector<int> positions;
    for (int position = 0; position < std::ssize(node_.gpus()); ++position) {
      gpus_[number].set(position);
      if (Fit::serves(node_, position, request_.demands[number]) && holds(position))
        positions.push_back(position);
      gpus_[number].reset(position);
    }
    const int count = request_.demands[number].count;
    if (std::ssize(positions) < count) return false;
    if (prefer_) prefer_(number, gpus_, positions);
    return choose(depth, positions, count);
  }

 private:
  bool holds(int position) const {
    // A container with no share doesn't join one that has the whole GPU either.
    const auto crowd = request_.peak([&](std::size_t each) {
      return gpus_[each][position] ? std::max(1, request_.demands[each].share) : 0;
    });
    const Booked load = request_.on(gpus_, position, node_.gpus()[position].memory_bytes);
    return crowd <= kWholeGpu && !fit_.obstacle_on(node_, position, load, 1);
  }

  bool alike(int one, int other) const {
    const auto state = [&](int position) {
      const Device& gpu = node_.gpus()[position];
      return std::tuple(gpu.model, gpu.memory_bytes, gpu.free_bytes(), gpu.free_share(),
                        gpu.taken.shareless > 0, gpu.choosy ? position : -1);
    };
    return state(one) == state(other) && std::ranges::all_of(gpus_, [&](const GpuMask& each) {
             return each[one] == each[other];
           });
  }

  bool choose(std::size_t depth, std::span<const int> positions, int missing) {
    if (missing == 0) return assign(depth + 1);
    for (int next = 0; next + missing <= std::ssize(positions); ++next) {
      const int position = positions[next];
      if (std::ranges::any_of(positions.first(next),
                              [&](int tried) { return alike(tried, position); }))
        continue;
      if (++steps_ > kMostSteps) return false;
      gpus_[order_[depth]].set(position);
      if (choose(depth, positions.subspan(next + 1), missing - 1)) return true;
      gpus_[order_[depth]].reset(position);
    }
    return false;
  }

  const Fit& fit_;
  const Node& node_;
  const Request& request_;
  const Preference& prefer_;
  const std::function<bool(const Assignment&)>& accept_;
  std::vector<std::size_t> order_;
  Assignment gpus_;
  int steps_ = 0;
};

}  // namespace

bool each_assignment(const Fit& fit, const Node& node, const Preference& prefer,
                     const std::function<bool(const Assignment&)>& accept) {
  return AssignmentSearch(fit, node, prefer, accept).assign(0);
}

std::optional<Assignment> first_assignment(const Fit& fit, const Node& node,
                                           const Preference& prefer) {
  std::optional<Assignment> found;
  each_assignment(fit, node, prefer, [&](const Assignment& gpus) {
    found = gpus;
    return true;
  });
  return found;
}

}  // namespace cellshare
