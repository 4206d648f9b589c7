#include "scheduler/sim/engine_replay.hpp"

#include <fmt/format.h>

#include "scheduler/sim/driver.hpp"

namespace cellshare::sim {
namespace {

using std::chrono::seconds;

// Once nothing comes or goes, a reservation that moves can still let a pod start.
constexpr auto kLongestLull = std::chrono::hours(24);
constexpr auto kTimeToReplace = seconds(1);

NodeSpec spec_of(const TraceNode& node) {
  NodeSpec spec{.name = node.name,
                .managed = node.gpus > 0,
                .allocatable = node.host,
                .links = LinkMatrix(node.gpus)};
  for (int index = 0; index < node.gpus; ++index) {
    spec.gpus.push_back(
        {.device = {.index = index, .model = node.model, .memory_bytes = node.gpu_bytes},
         .cell_id = fmt::format("{}/{}", node.name, index + 1)});
  }
  return spec;
}

class EngineReplay {
 public:
  EngineReplay(Rules rules, std::span<const TraceNode> nodes, std::span<const TracePod> pods,
               Times times)
      : pods_(pods), times_(times), zero_(driver_.now()), last_change_(zero_), lives_(pods.size()) {
    driver_.configure(std::move(rules));
    for (const TraceNode& node : nodes) driver_.set_node(spec_of(node));
    driver_.on_start = [this](const SimPod& pod) { start(pod); };
    driver_.on_eviction = [this](const Driver::Eviction& eviction) { evict(eviction); };
    outcome_.spots.resize(pods.size());
    for (const TracePod& pod : pods) {
      if (!pod.gang.empty()) ++unfinished_[gang_of(pod)];
    }
    for (const auto& [gang, size] : unfinished_) driver_.set_group(gang, GroupSize{size});
  }

  void offer(std::size_t number) {
    const TracePod& pod = pods_[number];
    if (times_ == Times::kUsed) driver_.run_until(zero_ + seconds(pod.created));
    last_change_ = std::max(last_change_, driver_.now());
    state_.asked_milli += pod.gpu_milli();
    create(number);
    driver_.schedule();
    if (outcome_.spots[number]) return;
    if (times_ == Times::kIgnored) driver_.kill(uid_of(number));
    record();
  }

  Outcome finish() {
    while (times_ == Times::kUsed && driver_.now() < last_change_ + kLongestLull)
      driver_.run_until(last_change_ + kLongestLull);
    return std::move(outcome_);
  }

 private:
  struct Life {
    int evictions = 0;
    std::int64_t done = 0;  // seconds, in the runs before this one
    std::size_t run = 0;
  };

  void record() {
    state_.time = std::chrono::floor<seconds>(driver_.now() - zero_).count();
    outcome_.history.push_back(state_);
  }

  std::string uid_of(std::size_t number) const {
    return fmt::format("{}.{}", number, lives_[number].evictions);
  }

  static std::string gang_of(const TracePod& pod) { return pod.ns + '/' + pod.gang; }

  void create(std::size_t number) {
    const TracePod& from = pods_[number];
    Pod pod{.ref = {uid_of(number), from.ns, from.name},
            .controller = std::to_string(number),
            .priority = times_ == Times::kUsed ? from.priority : 0,
            .movable = from.movable,
            .request = from.request};
    if (!from.gang.empty())
      pod.gang = {.name = gang_of(from), .group = {GroupKind::kPodGroup, from.gang, gang_of(from)}};
    driver_.create({std::move(pod)});
  }

  void start(const SimPod& started) {
    const std::size_t number = std::stoul(started.pod.ref.uid);
    const TracePod& pod = pods_[number];
    state_.allocated_milli += pod.gpu_milli();
    record();
    if (!outcome_.spots[number]) {
      const ApiServer& api = driver_.api();
      Spot& spot = outcome_.spots[number].emplace(
          Spot{.node = static_cast<std::size_t>(api.node(started.node) - api.nodes().data()),
               .start = state_.time});
      for (const GpuGrant& grant : started.allocation.gpus) spot.gpus.push_back(grant.index);
    }
    if (times_ == Times::kIgnored) return;
    Life& life = lives_[number];
    life.run = outcome_.runs.size();
    Run& run = outcome_.runs.emplace_back(Run{number, state_.time});
    if (!pod.deleted) return;
    run.end = state_.time + *pod.deleted - pod.created - life.done;
    last_change_ = std::max(last_change_, zero_ + seconds(*run.end));
    driver_.at(zero_ + seconds(*run.end), [this, number, evictions = life.evictions] {
      if (lives_[number].evictions == evictions) end(number);
    });
  }

  void end(std::size_t number) {
    const TracePod& pod = pods_[number];
    // The rest of its gang can start again without it.
    if (!pod.gang.empty())
      driver_.set_group(gang_of(pod), GroupSize{std::max(1, --unfinished_[gang_of(pod)])});
    driver_.kill(uid_of(number));
    state_.allocated_milli -= pod.gpu_milli();
    state_.asked_milli -= pod.gpu_milli();
    record();
  }

  void evict(const Driver::Eviction& eviction) {
    const std::size_t number = std::stoul(eviction.victim.ref.uid);
    state_.allocated_milli -= pods_[number].gpu_milli();
    record();
    Life& life = lives_[number];
    Run& run = outcome_.runs[life.run];
    run.end = state_.time;
    run.evicted = eviction.motive;
    life.done += state_.time - run.start;
    ++life.evictions;
    driver_.at(driver_.now() + kTimeToReplace, [this, number] { create(number); });
  }

  std::span<const TracePod> pods_;
  Times times_;
  Driver driver_;
  Time zero_;
  Time last_change_;
  std::vector<Life> lives_;
  std::map<std::string, int> unfinished_;  // by gang
  Moment state_;
  Outcome outcome_;
};

}  // namespace

Outcome replay_on_engine(Rules rules, std::span<const TraceNode> nodes,
                         std::span<const TracePod> pods, Times times, const Progress& progress) {
  EngineReplay replay(std::move(rules), nodes, pods, times);
  for (std::size_t pod = 0; pod < pods.size(); ++pod) {
    replay.offer(pod);
    progress(pod + 1);
  }
  return replay.finish();
}

}  // namespace cellshare::sim
