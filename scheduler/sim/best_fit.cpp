#include <algorithm>

#include "scheduler/sim/baseline.hpp"

namespace cellshare::sim {
namespace {

// The node with least left over, CPU and GPU share counting half each as parts of the largest
// node's; then its fullest GPU.
class BestFit : public Baseline {
 public:
  explicit BestFit(std::span<const TraceNode> nodes) : Baseline(nodes) {
    for (const Machine& machine : machines()) {
      most_cpu_ = std::max(most_cpu_, machine.free_host().cpu_milli);
      most_share_ = std::max<std::int64_t>(most_share_, machine.free_share());
    }
  }

 private:
  int score(std::size_t node, const Request& request) override {
    const Machine& machine = machines()[node];
    const std::int64_t cpu_left = machine.free_host().cpu_milli - request.host.cpu_milli;
    const std::int64_t share_left = machine.free_share() - request.total_share();
    const std::int64_t whole = 2 * most_cpu_ * most_share_;
    return static_cast<int>(100 * (whole - cpu_left * most_share_ - share_left * most_cpu_) /
                            whole);
  }

  std::vector<int> pick_gpus(std::size_t node, const Request& request) override {
    return machines()[node].fullest_gpus(demand_of(request));
  }

  std::int64_t most_cpu_ = 1;
  std::int64_t most_share_ = 1;
};

}  // namespace

std::unique_ptr<Packer> make_best_fit(std::span<const TraceNode> nodes) {
  return std::make_unique<BestFit>(nodes);
}

}  // namespace cellshare::sim
