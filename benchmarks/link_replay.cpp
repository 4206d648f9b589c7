// Replays one stream of pods on a mix of machines with each way of choosing the node, and prints
// a line of JSON for each. benchmarks/links.py runs it.
//
//   link_replay SEED LOAD_PERCENT TOPOLOGY_FILE...

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/error.hpp"
#include "base/file.hpp"
#include "scheduler/engine/engine.hpp"
#include "scheduler/sim/random.hpp"
#include "topology/matrix_reader.hpp"

namespace cellshare {
namespace {

constexpr int kNodesOfEachKind = 4;
constexpr std::size_t kArrivals = 6000;
constexpr std::size_t kWarmUp = 1000;  // an empty cluster flatters whoever looks at links
// Drawn with equal chance.
constexpr std::array kGpuCounts{1, 1, 1, 2, 2, 2, 2, 4, 4, 8};

enum class NodeChoice { kCellshare, kBlindRandom, kBlindFullest };
constexpr std::array kNodeChoiceNames{"cellshare", "blind, any node", "blind, fullest node"};

// One arrives at each step.
struct Visit {
  int gpus = 0;
  std::size_t steps = 0;
};

// Over the pods with several GPUs.
struct LinkTally {
  int offered = 0;
  int placed = 0;
  double mean_pair_scores = 0;
  int weakest_links = 0;

  void add(const LinkMatrix& links, const std::vector<GpuGrant>& gpus) {
    int sum = 0;
    int pairs = 0;
    int weakest = link_score::kHighest;
    for (std::size_t one = 0; one < gpus.size(); ++one) {
      for (std::size_t other = 0; other < one; ++other, ++pairs) {
        const int score = links.at(gpus[one].index, gpus[other].index);
        sum += score;
        weakest = std::min(weakest, score);
      }
    }
    ++placed;
    mean_pair_scores += static_cast<double>(sum) / pairs;
    weakest_links += weakest;
  }
};

std::vector<NodeSpec> mixed_cluster(std::span<char*> files, sim::Random& random) {
  std::vector<NodeSpec> nodes;
  for (const char* file : files) {
    NodeSpec spec{.managed = true};
    try {
      spec.links = read_matrix(read_file(file, 8)).links;
    } catch (const InputError& error) {
      reject("{}: {}", file, error.what());
    }
    for (int index = 0; index < spec.links.size(); ++index) {
      spec.gpus.push_back({.device = {.index = index, .model = "GPU"}});
    }
    for (int copy = 0; copy < kNodesOfEachKind; ++copy) {
      spec.name = fmt::format("node-{}", nodes.size());
      nodes.push_back(spec);
    }
  }
  random.shuffle(nodes);  // ties go to the first node
  return nodes;
}

// Stays are as long as it takes for the pods present to ask for that much of the GPUs.
std::vector<Visit> draw_visits(std::span<const NodeSpec> nodes, std::size_t load_percent,
                               sim::Random& random) {
  std::size_t gpus = 0;
  for (const NodeSpec& node : nodes) gpus += node.gpus.size();
  std::size_t all_counts = 0;
  for (const int count : kGpuCounts) all_counts += count;
  const std::size_t twice_mean_stay =
      2 * gpus * load_percent * kGpuCounts.size() / all_counts / 100;
  std::vector<Visit> visits(kArrivals);
  for (Visit& visit : visits) {
    visit = {kGpuCounts[random.below(kGpuCounts.size())],
             1 + random.below(std::max<std::size_t>(1, twice_mean_stay))};
  }
  return visits;
}

// A blind choice leaves the engine one node, on which it picks the best-linked GPUs.
std::vector<NodeId> candidates_for(const Ledger& ledger, int gpus, NodeChoice choice,
                                   sim::Random& random) {
  const auto free_gpus = [&](NodeId id) { return ledger.node(id).summary().free_gpus; };
  std::vector<NodeId> ids;
  for (NodeId id = 0; id < ledger.nodes().size(); ++id) {
    if (free_gpus(id) >= gpus) ids.push_back(id);
  }
  if (ids.empty() || choice == NodeChoice::kCellshare) return ids;
  random.shuffle(ids);
  return {choice == NodeChoice::kBlindRandom ? ids.front() : std::ranges::min(ids, {}, free_gpus)};
}

LinkTally replay_visits(std::span<const NodeSpec> nodes, std::span<const Visit> visits,
                        NodeChoice choice, sim::Random random) {
  Engine engine;
  for (const NodeSpec& node : nodes) engine.handle(event::NodeChanged{node}, {});
  std::multimap<std::size_t, std::string> leaving;
  LinkTally tally;
  for (std::size_t step = 0; step < visits.size(); ++step) {
    const Time now = Time{} + std::chrono::minutes(step);
    while (const auto left = leaving.extract(step))
      engine.handle(event::PodGone{left.mapped()}, now);

    const Visit& visit = visits[step];
    const bool measured = step >= kWarmUp && visit.gpus > 1;
    if (measured) ++tally.offered;
    const auto candidates = candidates_for(engine.ledger(), visit.gpus, choice, random);
    if (candidates.empty()) continue;

    const std::string uid = std::to_string(step);
    const Pod pod{.ref = {uid, "default", uid},
                  .request = {.demands = {{.count = visit.gpus, .share = kWholeGpu}}}};
    const NodeId id = candidates[engine.filter(pod, candidates, now).kept.at(0)];
    const auto spec = engine.ledger().node(id).spec();
    const auto plan = std::get<effect::Bind>(engine.bind(pod, spec->name, now).bindings.at(0));
    engine.handle(event::BindSucceeded{uid}, now);
    leaving.emplace(step + visit.steps, uid);
    if (measured) tally.add(spec->links, plan.allocation.gpus);
  }
  return tally;
}

void compare_node_choices(std::span<char*> arguments) {
  const auto seed = arguments.size() > 2 ? parse_integer(arguments[0]) : std::nullopt;
  const auto load_percent = seed ? parse_integer(arguments[1]) : std::nullopt;
  if (!load_percent) reject("usage: link_replay SEED LOAD_PERCENT TOPOLOGY_FILE...");
  sim::Random random(*seed);
  const auto nodes = mixed_cluster(arguments.subspan(2), random);
  const auto visits = draw_visits(nodes, *load_percent, random);
  for (std::size_t choice = 0; choice < kNodeChoiceNames.size(); ++choice) {
    const LinkTally tally = replay_visits(nodes, visits, static_cast<NodeChoice>(choice), random);
    if (tally.placed == 0) reject("no pod with several GPUs fitted; add a larger machine");
    fmt::print(R"({{"choice":"{}","nodes":{},"link":{},"weakest":{},"placedPercent":{}}})"
               "\n",
               kNodeChoiceNames[choice], nodes.size(), tally.mean_pair_scores / tally.placed,
               1.0 * tally.weakest_links / tally.placed, 100.0 * tally.placed / tally.offered);
  }
}

}  // namespace
}  // namespace cellshare

int main(int argc, char** argv) {
  try {
    cellshare::compare_node_choices({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "link_replay: %s\n", error.what());
    return 1;
  }
}
