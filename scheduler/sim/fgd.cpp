#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <tuple>

#include "scheduler/sim/baseline.hpp"

// Fragmentation gradient descent, from "Beware of Fragmentation" (Weng et al., USENIX ATC 2023).
namespace cellshare::sim {
namespace {

constexpr std::size_t kTypicalPercent = 95;

struct TypicalShape {
  std::int64_t cpu_milli = 0;
  Demand gpu;
  std::vector<std::string> models;
  std::size_t pods = 0;
};

// The commonest shapes. The paper's shapes leave out memory.
std::vector<TypicalShape> typical_shapes(std::span<const TracePod> workload) {
  std::map<std::tuple<std::int64_t, int, int, std::vector<std::string>>, std::size_t> counts;
  for (const TracePod& pod : workload) {
    const Demand& gpu = demand_of(pod.request);
    ++counts[{pod.request.host.cpu_milli, gpu.count, gpu.share, pod.request.models}];
  }
  std::vector<TypicalShape> shapes;
  for (const auto& [shape, pods] : counts) {
    const auto& [cpu_milli, count, share, models] = shape;
    shapes.push_back({cpu_milli, {.count = count, .share = share}, models, pods});
  }
  std::ranges::stable_sort(shapes, std::greater(), &TypicalShape::pods);
  std::size_t kept = 0;
  for (std::size_t covered = 0; covered * 100 < workload.size() * kTypicalPercent; ++kept) {
    covered += shapes[kept].pods;
  }
  shapes.resize(kept);
  return shapes;
}

int unusable_share(const Machine& machine, const TypicalShape& shape) {
  if (shape.gpu.count == 0 || shape.cpu_milli > machine.free_host().cpu_milli ||
      !machine.has_model_among(shape.models)) {
    return machine.free_share();
  }
  int roomy_gpus = 0;
  int too_small = 0;
  for (const FreeGpu& gpu : machine.gpus()) {
    if (gpu.share >= shape.gpu.share) {
      ++roomy_gpus;
    } else {
      too_small += gpu.share;
    }
  }
  return roomy_gpus < shape.gpu.count ? machine.free_share() : too_small;
}

class Fgd : public Baseline {
 public:
  Fgd(std::span<const TraceNode> nodes, std::span<const TracePod> workload)
      : Baseline(nodes), shapes_(typical_shapes(workload)) {
    for (const Machine& machine : machines()) state_of_node_.push_back(enter_state(machine));
  }

  std::optional<Spot> place(const TracePod& pod) override {
    const Demand& gpu = demand_of(pod.request);
    const RequestKey key{pod.request.host.cpu_milli, gpu.count, gpu.share, gpu.memory_bytes};
    request_number_ = request_numbers_.try_emplace(key, request_numbers_.size()).first->second;
    return Baseline::place(pod);
  }

 private:
  // All that a score depends on, once the request is known to fit.
  using RequestKey = std::tuple<std::int64_t, int, int, std::int64_t>;
  using NodeState = std::tuple<std::string, std::int64_t, std::int64_t, std::vector<FreeGpu>>;

  static constexpr std::int8_t kNotScored = -1;

  struct Scores {
    int nodes = 0;
    std::vector<std::int8_t> by_request_number;
  };
  using States = std::map<NodeState, Scores>;

  struct Choice {
    int score = -1;
    std::vector<int> gpus;
  };

  double fragmentation(const Machine& machine) const {
    std::size_t sum = 0;
    std::size_t pods = 0;
    for (const TypicalShape& shape : shapes_) {
      sum += shape.pods * unusable_share(machine, shape);
      pods += shape.pods;
    }
    return static_cast<double>(sum) / static_cast<double>(pods);
  }

  Choice choose(Machine machine, const Request& request) const {
    const double before = fragmentation(machine);
    Choice best;
    const auto consider = [&](const std::vector<int>& gpus) {
      machine.add(request, gpus);
      const double decrease = before - fragmentation(machine);
      machine.remove(request, gpus);
      const int squashed = static_cast<int>(100 / (1 + std::exp(-decrease / kWholeGpu)));
      if (squashed > best.score) best = {squashed, gpus};
    };
    if (demand_of(request).count != 1 || demand_of(request).share == kWholeGpu) {
      consider(machine.fullest_gpus(demand_of(request)));
      return best;
    }
    for (int gpu = 0; gpu < std::ssize(machine.gpus()); ++gpu) {
      if (machine.takes(gpu, demand_of(request))) consider({gpu});
    }
    return best;
  }

  int score(std::size_t node, const Request& request) override {
    auto& scores = state_of_node_[node]->second.by_request_number;
    if (scores.size() <= request_number_) scores.resize(request_numbers_.size(), kNotScored);
    std::int8_t& known = scores[request_number_];
    if (known == kNotScored) {
      known = static_cast<std::int8_t>(choose(machines()[node], request).score);
    }
    return known;
  }

  std::vector<int> pick_gpus(std::size_t node, const Request& request) override {
    return choose(machines()[node], request).gpus;
  }

  States::iterator enter_state(const Machine& machine) {
    std::vector<FreeGpu> gpus = machine.gpus();
    std::sort(gpus.begin(), gpus.end());
    const NodeState state{machine.model(), machine.gpu_bytes(), machine.free_host().cpu_milli,
                          gpus};
    const auto entry = states_.try_emplace(state).first;
    ++entry->second.nodes;
    return entry;
  }

  void node_changed(std::size_t node) override {
    if (--state_of_node_[node]->second.nodes == 0) states_.erase(state_of_node_[node]);
    state_of_node_[node] = enter_state(machines()[node]);
  }

  std::vector<TypicalShape> shapes_;
  // Nodes in equal states share their scores, which last for as long as one is in that state.
  States states_;
  std::vector<States::iterator> state_of_node_;
  std::map<RequestKey, std::size_t> request_numbers_;
  std::size_t request_number_ = 0;  // of the pod being placed
};

}  // namespace

std::unique_ptr<Packer> make_fgd(std::span<const TraceNode> nodes,
                                 std::span<const TracePod> workload) {
  return std::make_unique<Fgd>(nodes, workload);
}

}  // namespace cellshare::sim
