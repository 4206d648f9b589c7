#pragma once

#include <functional>
#include <stop_token>

#include "scheduler/server/effects/binder.hpp"
#include "scheduler/server/metrics.hpp"

namespace cellshare {

// Carries out the engine's effects, on threads of its own, so that they never hold up a Binding.
class Executor {
 public:
  Executor(kube::Api& api, Cluster& cluster, Leadership& leadership, Binder& binder,
           Metrics& metrics);
  ~Executor();
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  // Call it while still holding the engine that gave them.
  void run(Effects effects, std::uint64_t term);

 private:
  void write(WorkerPool& pool, PodRef pod, const char* purpose,
             std::function<PodReply(const PodRef&, const std::stop_token&)> call);
  void post_event(PodRef pod, const char* reason, std::string message, const char* type = "Normal");
  void evict_troubled(const effect::Evict& eviction, std::uint64_t term);
  void note_protected(const std::string& job, const std::set<std::string>& uids);
  void evict_victims(event::PreemptionEnded& ending, std::uint64_t term);
  void preempt(const effect::Preempt& preemption, std::uint64_t term);

  kube::Api& api_;
  Cluster& cluster_;
  Leadership& leadership_;
  Binder& binder_;
  Metrics& metrics_;
  PodClient pods_;
  std::stop_source stop_;
  WorkerPool calls_;
  WorkerPool notes_;      // events and marks, which nobody waits for
  WorkerPool evictions_;  // one at a time, so that each sees what the last one spent of a budget
};

}  // namespace cellshare
