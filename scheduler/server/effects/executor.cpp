#include "scheduler/server/effects/executor.hpp"

#include <spdlog/spdlog.h>

#include "annotations/keys.hpp"
#include "base/overloaded.hpp"
#include "scheduler/kubernetes/evictions.hpp"

namespace cellshare {
namespace {

struct MotiveWords {
  const char* metric;
  const char* reason;
  const char* to_victim;
  const char* of_victims;
};

constexpr std::array<MotiveWords, 3> kByMotive{{
    {"preempted", "Preempted", ", which has a higher priority", "of a lower priority"},
    {"reclaimed", "Reclaimed", ", whose team is taking back the GPUs that it is guaranteed",
     "that had borrowed this team's GPUs"},
    {"moved", "Moved", ". This pod is movable, and room is kept for its replacement",
     "that can run elsewhere"},
}};

}  // namespace

Executor::Executor(kube::Api& api, Cluster& cluster, Leadership& leadership, Binder& binder,
                   Metrics& metrics)
    : api_(api),
      cluster_(cluster),
      leadership_(leadership),
      binder_(binder),
      metrics_(metrics),
      pods_(api, cluster),
      calls_(4),
      notes_(2),
      evictions_(1) {}

Executor::~Executor() {
  stop_.request_stop();
}

void Executor::write(WorkerPool& pool, PodRef pod, const char* purpose,
                     std::function<PodReply(const PodRef&, const std::stop_token&)> call) {
  pool.submit([this, purpose, pod = std::move(pod), call = std::move(call)] {
    const PodReply seen = call(pod, stop_.get_token());
    if (seen.state != PodReply::State::kUnknown || stop_.stop_requested()) return;
    spdlog::warn("cannot {} {}: {}", purpose, pod.full_name(), seen.problem);
  });
}

void Executor::post_event(PodRef pod, const char* reason, std::string message, const char* type) {
  notes_.submit([this, reason, type, pod = std::move(pod), message = std::move(message)] {
    pods_.post_event(pod, type, reason, message, stop_.get_token());
  });
}

void Executor::run(Effects effects, std::uint64_t term) {
  const auto annotating = [this](std::string_view key, std::optional<std::string_view> value) {
    return [=, this](const PodRef& pod, const auto& stop) {
      return pods_.annotate(pod, key, value, stop);
    };
  };
  const auto reread = [this](const PodRef& pod, const auto& stop) {
    PodReply seen = pods_.read(pod, stop);
    if (seen.state == PodReply::State::kUnbound) cluster_.tell(event::PodStillUnbound{pod.uid});
    return seen;
  };
  const Overloaded handlers{
      [&](effect::Call& each) {
        write(calls_, std::move(each.pod), each.gated ? "release" : "retry",
              std::bind_front(each.gated ? &PodClient::lift_gate : &PodClient::touch, pods_));
      },
      [&](effect::Park& each) {
        post_event(
            std::move(each.pod), "Queued",
            "Many GPU pods are waiting, and there is no room for this one yet. It stays behind the "
            "scheduling gate sharedgpu/queue until its turn comes and it fits.");
      },
      [&](effect::Reread& each) { write(calls_, std::move(each.pod), "read", reread); },
      [&](effect::Bind& each) { binder_.send(std::move(each), term); },
      [&](effect::Adopt& each) {
        write(calls_, std::move(each.pod), "book GPUs for",
              [this, term, allocation = std::move(each.allocation)](const PodRef& pod,
                                                                    const auto& stop) {
                return leadership_.confirm(term, stop) ? pods_.adopt(pod, allocation, stop)
                                                       : pods_.read(pod, stop);
              });
      },
      [&](effect::MarkStarted& each) {
        write(notes_, std::move(each.pod), "mark the gang of",
              annotating(keys::kGroupState, "started"));
      },
      [&](effect::Evict& each) {
        evictions_.submit(
            [this, term, eviction = std::move(each)] { evict_troubled(eviction, term); });
      },
      [&](effect::Warn& each) {
        const bool failed = each.trouble == effect::Trouble::kFailedGpu;
        post_event(std::move(each.pod), failed ? "GPUFailed" : "DriverUpgradeBlocked",
                   failed ? fmt::format("GPU {} of its node, which this pod is on, has failed. A "
                                        "new pod gets a sound one.",
                                        each.gpu)
                          : "The node's GPU driver cannot be upgraded while this pod runs. It is "
                            "left for you to delete, since nothing would make it again elsewhere, "
                            "or it has an emptyDir on disk.",
                   "Warning");
      },
      [&](effect::Preempt& each) {
        evictions_.submit(
            [this, term, preemption = std::move(each)] { preempt(preemption, term); });
      },
      // In line with the preemptions, so that it cannot undo a later one's record.
      [&](effect::Unreserve& each) {
        write(evictions_, std::move(each.pod), "unreserve",
              [this, term](const PodRef& pod, const auto& stop) {
                return cluster_.term == term
                           ? pods_.annotate(pod, keys::kReserved, std::nullopt, stop)
                           : pods_.read(pod, stop);
              });
      }};
  for (Effect& each : effects) std::visit(handlers, each);
}

void Executor::evict_troubled(const effect::Evict& eviction, std::uint64_t term) {
  struct Words {
    const char* metric;
    const char* reason;
    const char* since;
  };
  static constexpr std::array<Words, 4> kByTrouble{{
      {"gang", "GangEvicted", "the rest of its gang was preempted or could not be bound"},
      {"failed_gpu", "GPUFailedEvicted", "its GPU has failed"},
      {"driver_upgrade", "DriverUpgradeEvicted", "the GPU Operator is upgrading its node's driver"},
      {"idle", "IdleEvicted", "it has left its GPUs idle for longer than this cluster allows"},
  }};
  const Words& words = kByTrouble.at(static_cast<std::size_t>(eviction.trouble));
  const std::stop_token stop = stop_.get_token();
  const PodRef* current = &eviction.pods.front();
  try {
    if (!leadership_.confirm(term, stop)) return;
    if (eviction.pods.size() > 1 && !protected_among(api_, eviction.pods, stop).empty())
      throw std::runtime_error("a disruption budget protects part of its gang");
    for (const PodRef& pod : eviction.pods) {
      current = &pod;
      if (const std::string problem = evict(api_, pod, stop); !problem.empty())
        throw std::runtime_error(problem);
      metrics_.count_eviction(words.metric);
      spdlog::info("evicted {}, as {}", pod.full_name(), words.since);
      post_event(pod, words.reason, fmt::format("Evicted, as {}.", words.since));
    }
  } catch (const std::runtime_error& error) {
    spdlog::warn("cannot evict {}: {}", current->full_name(), error.what());
  }
}

// The engine forgets them between its tries, and the job's explanation must not.
void Executor::note_protected(const std::string& job, const std::set<std::string>& uids) {
  const auto engine = cluster_.engine();
  auto& by_job = engine.sidelines().protected_pods;
  std::erase_if(by_job, [&](const auto& each) {
    const Job* known = engine->state().job(each.first);
    return known == nullptr || known->waiting.empty() || (uids.empty() && each.first == job);
  });
  if (uids.empty()) return;
  std::set<std::string>& pods = by_job[job];
  std::erase_if(pods,
                [&](const std::string& uid) { return !is_bound(engine->state().phase(uid)); });
  pods.insert(uids.begin(), uids.end());
}

void Executor::evict_victims(event::PreemptionEnded& ending, std::uint64_t term) {
  const effect::Preempt& preemption = ending.preemption;
  const std::stop_token stop = stop_.get_token();
  const auto require = [&](bool needed) {
    if (!needed || cluster_.term != term)
      throw std::runtime_error("things have changed since the victims were chosen");
  };
  // It may have waited behind others, and a stale record would overwrite a newer one.
  require(cluster_.engine()->still_needs(preemption));
  ending.protected_uids = protected_among(api_, preemption.victims, stop);
  note_protected(preemption.job, ending.protected_uids);
  if (!ending.protected_uids.empty()) return;

  // On the pod, so that the room is still kept for it after a restart or a failover.
  for (const auto& [pod, room] : preemption.reservations) {
    const PodReply seen = pods_.annotate(pod, keys::kReserved, write_allocation(room), stop);
    if (seen.state != PodReply::State::kUnbound) throw std::runtime_error(seen.problem);
  }
  require(leadership_.confirm(term, stop) && cluster_.engine()->still_needs(preemption));

  const PodRef& preemptor = preemption.reservations.front().first;
  std::string gang;
  std::map<effect::Motive, int> counts;
  for (const PodRef& victim : preemption.victims) {
    // Other room may have come free meanwhile. A gang that has been hit goes whole.
    if (const auto engine = cluster_.engine();
        const Booking* booking = engine->ledger().booking(victim.uid)) {
      const std::string previous = std::exchange(gang, booking->traits().gang.name);
      require((!gang.empty() && gang == previous) || engine->still_needs(preemption) ||
              engine->ledger().node(booking->node).summary().kept);
    }
    if (const std::string problem = evict(api_, victim, stop); !problem.empty())
      throw std::runtime_error(problem);
    ++ending.evicted;
    const effect::Motive motive = preemption.motives.at(victim.uid);
    const MotiveWords& words = kByMotive.at(static_cast<std::size_t>(motive));
    ++counts[motive];
    metrics_.count_eviction(words.metric);
    spdlog::info("evicted {} for {} ({})", victim.full_name(), preemptor.full_name(), words.metric);
    // As in kube-scheduler's own events, neither side learns names from another namespace.
    const std::string name = preemptor.ns == victim.ns ? fmt::format(" ({})", preemptor.name) : "";
    post_event(
        victim, words.reason,
        fmt::format("Evicted to make room for pod {}{}{}.", preemptor.uid, name, words.to_victim));
  }
  if (preemption.victims.empty()) return;
  std::vector<std::string> victims;
  victims.reserve(counts.size());
  for (const auto& [motive, count] : counts) {
    victims.push_back(fmt::format("{} {}", counted(count, "pod"),
                                  kByMotive.at(static_cast<std::size_t>(motive)).of_victims));
  }
  for (const auto& [pod, room] : preemption.reservations) {
    post_event(pod, "Preempting",
               fmt::format("Evicted {}. Room is kept for this pod on {}.",
                           fmt::join(victims, " and "), room.node));
  }
}

void Executor::preempt(const effect::Preempt& preemption, std::uint64_t term) {
  event::PreemptionEnded ending{preemption};
  try {
    evict_victims(ending, term);
  } catch (const std::runtime_error& error) {
    spdlog::warn("cannot preempt for {}: {}", preemption.reservations.front().first.full_name(),
                 error.what());
  }
  cluster_.tell(std::move(ending));
}

}  // namespace cellshare
