#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/threads.hpp"
#include "scheduler/server/effects/pod_client.hpp"
#include "scheduler/server/sync/leadership.hpp"

namespace cellshare {

// Writes Bindings, on threads of its own.
class Binder {
 public:
  // kube-scheduler's call.
  struct Caller {
    // Gets an empty text if the pod is bound, and otherwise the reason.
    std::function<void(const std::string& error)> answer;
    std::function<bool()> hung_up;
  };

  Binder(kube::Api& api, Cluster& cluster, Leadership& leadership);
  ~Binder();
  Binder(const Binder&) = delete;
  Binder& operator=(const Binder&) = delete;

  // A gang's member waits for the rest, without a thread.
  void bind(PodRef pod, std::string node, Caller caller);
  // For a member that waits. Call it while still holding the engine that gave the effect.
  void send(effect::Bind binding, std::uint64_t term);
  // Answers the waiting members that have lost their seat or their caller.
  void sweep();

  // Settles each pod before it returns, unless stopped.
  void fence(const std::vector<PodRef>& pods, const std::stop_token& stop);
  bool drain(std::chrono::milliseconds patience) { return pool_.drain(patience); }

 private:
  struct Waiting {
    PodRef pod;
    Caller caller;
  };

  // Nothing if the Binding is under way, and otherwise the answer.
  std::optional<std::string> begin(const PodRef& ref, const std::string& node,
                                   const Caller& caller);
  void finish(effect::Bind binding, std::uint64_t term, const Caller& caller);
  std::string write(effect::Bind& binding, std::uint64_t term);

  kube::Api& api_;
  Cluster& cluster_;
  Leadership& leadership_;
  PodClient pods_;
  std::mutex waiting_mutex_;  // taken after the engine's
  StringMap<Waiting> waiting_;
  std::stop_source stop_;
  WorkerPool pool_;
};

}  // namespace cellshare
