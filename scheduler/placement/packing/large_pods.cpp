#include "scheduler/placement/packing/large_pods.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "topology/model.hpp"

namespace cellshare {
namespace {

constexpr std::size_t kMostShapes = 32;
constexpr double kEndsSoon = 0.7;       // the chance for one pod
constexpr double kNeverSettled = 0.02;  // what a full node still costs, beside an empty one's 1

}  // namespace

bool LargePods::Shape::suits(const NodeSummary& node) const {
  return node.open && node.healthy_gpus >= count && node.all_cpu >= cpu &&
         node.all_memory >= memory && (node.model >= models.size() || models[node.model]);
}

// A place is worth the GPUs that such pods would have in a full cluster, over the nodes for them.
LargePods::LargePods(const RequestMix& mix, const Ledger& ledger) {
  if (mix.turnover() == 0) return;
  std::map<std::tuple<int, std::int64_t, std::int64_t, std::vector<std::string>>, double> asked;
  double all_asked = 0;
  mix.each([&](const RequestMix::Sample& each, double weight) {
    const double share = weight * each.count * each.share;
    all_asked += share;
    if (each.count > 1 && each.share == kWholeGpu)
      asked[{each.count, each.cpu_milli, each.host_bytes, each.models}] += share;
  });
  for (const auto& [kind, share] : asked) {
    const auto& [count, cpu, memory, names] = kind;
    Shape& shape = shapes_.emplace_back(
        Shape{count, static_cast<float>(cpu), static_cast<float>(memory), {}, share / all_asked});
    for (const std::string& model : ledger.models())
      shape.models.push_back(allows_model(names, model));
  }
  std::ranges::stable_sort(shapes_, std::greater{}, &Shape::worth);
  shapes_.resize(std::min(shapes_.size(), kMostShapes));

  double capacity = 0;
  std::vector<int> hosts(shapes_.size());
  for (const Node& node : ledger.nodes()) {
    capacity += node.summary().open ? node.summary().healthy_gpus * kWholeGpu : 0;
    for (std::size_t each = 0; each < shapes_.size(); ++each)
      hosts[each] += static_cast<int>(shapes_[each].suits(node.summary()));
  }
  for (std::size_t each = 0; each < shapes_.size(); ++each)
    shapes_[each].worth *= mix.turnover() * capacity / std::max(1, hosts[each]);
}

float LargePods::intrusion(const NodeSummary& node) const {
  double worth = 0;
  for (const Shape& shape : shapes_) {
    const int places = shape.suits(node) ? node.healthy_gpus / shape.count : 0;
    worth += shape.worth * places;
  }
  if (worth == 0) return 0;
  return static_cast<float>(worth * (std::pow(kEndsSoon, node.tenants) + kNeverSettled));
}

}  // namespace cellshare
