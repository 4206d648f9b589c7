#include "scheduler/sim/replay.hpp"

#include <algorithm>
#include <limits>
#include <queue>

#include "scheduler/sim/engine_replay.hpp"
#include "scheduler/sim/machine.hpp"

namespace cellshare::sim {
namespace {

// For a baseline: the oldest waiting pods are tried first, and one that can't fit blocks nobody.
class Timeline {
 public:
  Timeline(Packer& packer, std::span<const TraceNode> nodes, std::span<const TracePod> pods)
      : packer_(packer), pods_(pods), machines_(nodes.begin(), nodes.end()) {
    outcome_.spots.resize(pods.size());
  }

  void arrive(std::size_t pod) {
    run_until(pods_[pod].created);
    now_.time = pods_[pod].created;
    now_.asked_milli += pods_[pod].gpu_milli();
    if (!start(pod)) waiting_.push_back(pod);
    outcome_.history.push_back(now_);
  }

  Outcome finish() {
    run_until(std::numeric_limits<std::int64_t>::max());
    return std::move(outcome_);
  }

 private:
  using Ending = std::pair<std::int64_t, std::size_t>;  // when, and which pod

  bool start(std::size_t number) {
    const TracePod& pod = pods_[number];
    auto& spot = outcome_.spots[number] = packer_.place(pod);
    if (!spot) return false;
    machines_[spot->node].add(pod.request, spot->gpus);
    now_.allocated_milli += pod.gpu_milli();
    spot->start = now_.time;
    Run& run = outcome_.runs.emplace_back(Run{number, now_.time});
    if (pod.deleted)
      endings_.emplace(run.end.emplace(now_.time + *pod.deleted - pod.created), number);
    return true;
  }

  // Returns the node that it ran on.
  std::size_t end(std::size_t number) {
    const TracePod& pod = pods_[number];
    const auto& spot = outcome_.spots[number];
    packer_.remove(pod, *spot);
    machines_[spot->node].remove(pod.request, spot->gpus);
    now_.allocated_milli -= pod.gpu_milli();
    now_.asked_milli -= pod.gpu_milli();
    return spot->node;
  }

  void run_until(std::int64_t time) {
    while (!endings_.empty() && endings_.top().first <= time) {
      now_.time = endings_.top().first;
      // Pods that end together free their room together, or a large pod would lose its turn.
      std::vector<std::size_t> freed;
      for (; !endings_.empty() && endings_.top().first == now_.time; endings_.pop()) {
        freed.push_back(end(endings_.top().second));
      }
      retry_on(freed);
      outcome_.history.push_back(now_);
    }
  }

  // A waiting pod fitted nowhere before, so the policy is asked only if a freed node takes it.
  void retry_on(std::span<const std::size_t> freed) {
    std::vector<std::size_t> still_waiting;
    for (const std::size_t pod : waiting_) {
      const auto takes_it = [&](std::size_t node) {
        return machines_[node].fits(pods_[pod].request);
      };
      if (!std::ranges::any_of(freed, takes_it) || !start(pod)) still_waiting.push_back(pod);
    }
    waiting_ = std::move(still_waiting);
  }

  Packer& packer_;
  std::span<const TracePod> pods_;
  std::vector<Machine> machines_;
  std::vector<std::size_t> waiting_;
  std::priority_queue<Ending, std::vector<Ending>, std::greater<>> endings_;
  Moment now_;
  Outcome outcome_;
};

Outcome replay_once(Packer& packer, std::span<const TracePod> pods, const Progress& progress) {
  Outcome outcome;
  Moment now;
  for (const TracePod& pod : pods) {
    now.asked_milli += pod.gpu_milli();
    if (outcome.spots.emplace_back(packer.place(pod))) now.allocated_milli += pod.gpu_milli();
    outcome.history.push_back(now);
    progress(outcome.spots.size());
  }
  return outcome;
}

Outcome replay_with_departures(Packer& packer, std::span<const TraceNode> nodes,
                               std::span<const TracePod> pods, const Progress& progress) {
  Timeline timeline(packer, nodes, pods);
  for (std::size_t pod = 0; pod < pods.size(); ++pod) {
    timeline.arrive(pod);
    progress(pod + 1);
  }
  return timeline.finish();
}

}  // namespace

std::vector<std::string> policy_names() {
  std::vector<std::string> names(kPolicyNames.begin(), kPolicyNames.end());
  names.insert(names.end(), {"best-fit", "fgd"});
  return names;
}

std::optional<std::string> parse_policy_name(std::string_view typed) {
  const auto key = [](std::string_view name) { return replaced(lower(name), "-", ""); };
  for (const std::string& name : policy_names()) {
    if (key(name) == key(typed)) return name;
  }
  return std::nullopt;
}

Outcome replay(const std::string& policy, Rules rules, std::span<const TraceNode> nodes,
               std::span<const TracePod> pods, std::span<const TracePod> workload, Times times,
               const Progress& progress) {
  Outcome outcome;
  if (const auto ours = parse_policy(policy)) {
    rules.policy = *ours;
    outcome = replay_on_engine(std::move(rules), nodes, pods, times, progress);
  } else {
    const auto packer = policy == "fgd" ? make_fgd(nodes, workload) : make_best_fit(nodes);
    outcome = times == Times::kUsed ? replay_with_departures(*packer, nodes, pods, progress)
                                    : replay_once(*packer, pods, progress);
  }
  outcome.policy = policy;
  return outcome;
}

}  // namespace cellshare::sim
