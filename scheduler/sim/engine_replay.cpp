#include "scheduler/sim/engine_replay.hpp"

#include <fmt/format.h>

#include "scheduler/sim/driver.hpp"

namespace cellshare::sim {
namespace {

using std::chrono::seconds;

// Once nothing comes or goes, a reservation that moves can still let a pod start.
constexpr auto kLongestLull = std::chrono::hours(24);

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
  EngineReplay(Policy policy, std::span<const TraceNode> nodes, std::span<const TracePod> pods,
               Times times)
      : pods_(pods), times_(times), zero_(driver_.now()), last_change_(zero_) {
    driver_.configure({.policy = policy});
    for (const TraceNode& node : nodes) driver_.set_node(spec_of(node));
    driver_.on_start = [this](const SimPod& pod) { start(pod); };
    outcome_.spots.resize(pods.size());
  }

  void offer(std::size_t number) {
    const TracePod& pod = pods_[number];
    const std::string uid = std::to_string(number);
    if (times_ == Times::kUsed) driver_.run_until(zero_ + seconds(pod.created));
    last_change_ = std::max(last_change_, driver_.now());
    state_.asked_milli += pod.gpu_milli();
    driver_.create({{.ref = {uid, "default", pod.name}, .request = pod.request}});
    driver_.schedule();
    if (outcome_.spots[number]) return;
    if (times_ == Times::kIgnored) driver_.kill(uid);
    record();
  }

  Outcome finish() {
    while (times_ == Times::kUsed && driver_.now() < last_change_ + kLongestLull)
      driver_.run_until(last_change_ + kLongestLull);
    return std::move(outcome_);
  }

 private:
  void record() {
    state_.time = std::chrono::floor<seconds>(driver_.now() - zero_).count();
    outcome_.history.push_back(state_);
  }

  void start(const SimPod& started) {
    const std::string uid = started.pod.ref.uid;
    const TracePod& pod = pods_[std::stoul(uid)];
    state_.allocated_milli += pod.gpu_milli();
    record();
    const ApiServer& api = driver_.api();
    Spot spot{.node = static_cast<std::size_t>(api.node(started.node) - api.nodes().data()),
              .start = state_.time};
    for (const GpuGrant& grant : started.allocation.gpus) spot.gpus.push_back(grant.index);
    outcome_.spots[std::stoul(uid)] = std::move(spot);
    if (times_ == Times::kIgnored || !pod.deleted) return;
    const Time end = zero_ + seconds(state_.time + *pod.deleted - pod.created);
    last_change_ = std::max(last_change_, end);
    driver_.at(end, [this, uid, &pod] {
      driver_.kill(uid);
      state_.allocated_milli -= pod.gpu_milli();
      state_.asked_milli -= pod.gpu_milli();
      record();
    });
  }

  std::span<const TracePod> pods_;
  Times times_;
  Driver driver_;
  Time zero_;
  Time last_change_;
  Moment state_;
  Outcome outcome_;
};

}  // namespace

Outcome replay_on_engine(Policy policy, std::span<const TraceNode> nodes,
                         std::span<const TracePod> pods, Times times, const Progress& progress) {
  EngineReplay replay(policy, nodes, pods, times);
  for (std::size_t pod = 0; pod < pods.size(); ++pod) {
    replay.offer(pod);
    progress(pod + 1);
  }
  return replay.finish();
}

}  // namespace cellshare::sim
