#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "scheduler/sim/kube_scheduler.hpp"

namespace cellshare::sim {

// Runs the server's engine on a simulated cluster and clock: it sends the events, carries out the
// effects, and takes the parts of admission, kube-scheduler and kubelet.
class Driver {
 public:
  using Duration = Time::duration;

  enum class BindFault {
    kNone,
    kRefused,    // it does not land
    kReplyLost,  // it lands, and a read shows that
    kCrash,      // the leader dies before sending it
  };

  struct Eviction {
    Pod victim;
    std::string node;
    std::vector<PodRef> preemptors;  // none where its gang was not whole
    Time time;
    effect::Motive motive = effect::Motive::kPriority;
  };

  // A standby follows the same events, and takes over at fail_over.
  explicit Driver(bool with_standby = false);

  Time now() const { return now_; }
  const ApiServer& api() const { return api_; }
  Engine& engine() { return *replicas_.front(); }
  const std::deque<std::unique_ptr<Engine>>& replicas() const { return replicas_; }
  const std::vector<Eviction>& evictions() const { return evictions_; }

  void configure(Rules rules);
  void set_node(NodeSpec spec);
  void remove_node(const std::string& name) { api_.remove_node(name); }
  void set_quota(const event::QuotaChanged& quota) { api_.set_quota(quota); }
  void set_claim(const event::ClaimChanged& claim) { api_.set_claim(claim); }
  void set_group(const std::string& key, std::optional<GroupSize> size) {
    api_.set_group(key, size);
  }

  // The UID must be new. A pod with a node was bound by somebody else.
  void create(SimPod pod);
  void change(const std::string& uid, const std::function<void(SimPod&)>& edit);
  // With its grace period.
  void remove(const std::string& uid);
  // At once, as when it fails.
  void kill(const std::string& uid);
  void succeed(const std::string& uid);

  // Of the Bindings to come, in order.
  std::deque<BindFault> bind_faults;
  Duration watch_delay{};
  Duration write_delay{};
  bool scheduler_paused = false;
  std::function<void(const SimPod&)> on_start;
  std::function<void(const Eviction&)> on_eviction;

  // The standby leads from now on. The old leader stands by, as a new process if it `crashed`.
  void fail_over(bool crashed);

  void at(Time time, std::function<void()> task) { tasks_.emplace(time, std::move(task)); }
  // Lets kube-scheduler try the pods that it has, with no tick.
  void schedule();
  void run_until(Time end);

 private:
  void watch(const Event& event);
  void deliver(Time until);
  void tell(Event event) { engine().handle(std::move(event), now_); }
  // A write that the leader has begun, which a change of leader voids.
  void write(std::function<void()> task);
  void retry_later(const std::string& uid);
  void ask_to_bind(SimPod& pod);
  void send_binding(const effect::Bind& binding);
  void evict(SimPod& victim, std::vector<PodRef> preemptors,
             effect::Motive motive = effect::Motive::kPriority);
  void evict_together(const std::vector<PodRef>& pods);
  void preempt(const effect::Preempt& preemption);
  void carry_out(const Effects& effects);
  Time next_tick() const;
  void tick();

  Time now_ = Time{} + std::chrono::hours(1);
  Time last_tick_;
  Time next_flush_ = kNever;
  Rules rules_;
  ApiServer api_;
  KubeScheduler scheduler_;
  std::deque<std::unique_ptr<Engine>> replicas_;  // the leader first
  std::uint64_t term_ = 0;
  std::multimap<Time, std::function<void()>> tasks_;
  std::deque<std::pair<Time, Event>> undelivered_;
  std::set<std::string> in_bind_;  // members that wait for the rest
  std::vector<Eviction> evictions_;
};

}  // namespace cellshare::sim
