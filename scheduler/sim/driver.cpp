#include "scheduler/sim/driver.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/overloaded.hpp"

namespace cellshare::sim {
namespace {

using std::chrono::seconds;

constexpr auto kTick = std::chrono::milliseconds(100);
constexpr auto kFlushEvery = std::chrono::minutes(5);

}  // namespace

Driver::Driver(bool with_standby)
    : api_(now_, [this](const Event& event) { watch(event); }),
      scheduler_(api_, {[this](SimPod& pod) { ask_to_bind(pod); },
                        [this](SimPod& victim, const SimPod& preemptor) {
                          victim.preempted = true;
                          api_.publish(victim);
                          evict(victim, {preemptor.pod.ref});
                        }}) {
  for (int replica = 0; replica < (with_standby ? 2 : 1); ++replica)
    replicas_.push_back(std::make_unique<Engine>());
  tell(event::TermBegan{});
}

void Driver::watch(const Event& event) {
  const Time earliest = undelivered_.empty() ? now_ : undelivered_.back().first;
  undelivered_.emplace_back(std::max(earliest, now_ + watch_delay), event);
  deliver(now_);
}

void Driver::deliver(Time until) {
  for (; !undelivered_.empty() && undelivered_.front().first <= until; undelivered_.pop_front()) {
    for (const auto& replica : replicas_) replica->handle(undelivered_.front().second, now_);
  }
}

void Driver::configure(Rules rules) {
  rules_ = std::move(rules);
  for (const auto& replica : replicas_) replica->handle(event::Configured{rules_}, now_);
}

void Driver::set_node(NodeSpec spec) {
  api_.set_node(std::move(spec));
  scheduler_.retry_for(nullptr);
}

void Driver::create(SimPod pod) {
  const auto threshold = static_cast<std::size_t>(rules_.gate_after);
  pod.pod.created =
      fmt::format("{:012}", std::chrono::floor<seconds>(now_).time_since_epoch().count());
  pod.pod.gated = pod.ours && pod.waits() && pod.pod.request.wants_gpus() && threshold > 0 &&
                  engine().state().queue_length() >= threshold;
  scheduler_.activate(api_.create(std::move(pod)));
}

void Driver::change(const std::string& uid, const std::function<void(SimPod&)>& edit) {
  SimPod* pod = api_.pod(uid);
  if (pod == nullptr) return;
  edit(*pod);
  api_.publish(*pod);
  scheduler_.activate(*pod);
}

void Driver::remove(const std::string& uid) {
  SimPod* pod = api_.pod(uid);
  if (pod == nullptr || pod->deleted_by) return;
  if (!pod->runs()) return kill(uid);
  pod->deleted_by = now_ + pod->grace;
  api_.publish(*pod);
  if (!pod->stuck) at(*pod->deleted_by, [this, uid] { kill(uid); });
}

void Driver::kill(const std::string& uid) {
  const SimPod* pod = api_.pod(uid);
  if (pod == nullptr) return;
  const std::string node = pod->runs() ? pod->node : pod->assumed_on;
  scheduler_.forget(uid);
  api_.erase(uid);
  if (!node.empty()) scheduler_.retry_for(api_.node(node));
}

void Driver::succeed(const std::string& uid) {
  SimPod* pod = api_.pod(uid);
  if (pod == nullptr || !pod->runs()) return;
  api_.succeed(*pod);
  scheduler_.retry_for(api_.node(pod->node));
}

void Driver::fail_over(bool crashed) {
  ++term_;
  // The new leader lists the pods, and its fence voids the Bindings that have not landed.
  deliver(kNever);
  tell(event::TermEnded{});
  if (crashed) {
    replicas_.front() = std::make_unique<Engine>();
    tell(event::Configured{rules_});
    api_.list([this](const Event& event) { tell(event); });
  }
  std::ranges::rotate(replicas_, replicas_.begin() + 1);
  tell(event::TermBegan{});
  in_bind_.clear();
  for (const auto& [uid, each] : api_.pods()) {
    api_.assume(*api_.pod(uid), "");
    scheduler_.activate(each);
    for (const auto& replica : replicas_) replica->handle(event::BindFailed{uid}, now_);
  }
}

void Driver::write(std::function<void()> task) {
  at(now_ + write_delay, [this, term = term_, task = std::move(task)] {
    if (term == term_) task();
  });
}

void Driver::retry_later(const std::string& uid) {
  SimPod* pod = api_.pod(uid);
  if (pod == nullptr || pod->assumed_on.empty()) return;
  const std::string node = pod->assumed_on;
  api_.assume(*pod, "");
  scheduler_.retry_for(api_.node(node));
  at(now_ + seconds(1), [this, uid] {
    if (const SimPod* still = api_.pod(uid)) scheduler_.activate(*still);
  });
}

void Driver::ask_to_bind(SimPod& pod) {
  const auto [refusal, bindings] = engine().bind(pod.pod, pod.assumed_on, now_);
  if (refusal) return retry_later(pod.pod.ref.uid);
  in_bind_.insert(pod.pod.ref.uid);
  carry_out(bindings);
}

void Driver::send_binding(const effect::Bind& binding) {
  const std::string& uid = binding.pod.uid;
  const auto fault = bind_faults.empty() ? BindFault::kNone : bind_faults.front();
  if (!bind_faults.empty()) bind_faults.pop_front();
  if (fault == BindFault::kCrash) return fail_over(true);
  SimPod* pod = api_.pod(uid);
  if (pod == nullptr) return tell(event::PodGone{uid});
  if (fault == BindFault::kRefused || !pod->waits() || pod->pod.request != binding.request) {
    tell(event::BindFailed{uid});
    return retry_later(uid);
  }
  pod->pod.reserved.reset();
  scheduler_.forget(uid);
  api_.bind(*pod, binding.allocation, binding.group_state);
  if (fault == BindFault::kReplyLost) {
    auto seen = std::get<event::PodBound>(api_.event_of(*pod));
    seen.assumed = true;
    tell(std::move(seen));
  } else {
    tell(event::BindSucceeded{uid});
  }
  if (on_start) on_start(*pod);
}

void Driver::evict(SimPod& victim, std::vector<PodRef> preemptors, effect::Motive motive) {
  if (victim.deleted_by) return;
  evictions_.push_back({victim.pod, victim.node, std::move(preemptors), now_, motive});
  if (on_eviction) on_eviction(evictions_.back());
  remove(std::string(victim.pod.ref.uid));
}

void Driver::evict_together(const std::vector<PodRef>& pods) {
  const auto is_guarded = [&](const PodRef& each) {
    return api_.pod(each.uid) != nullptr && api_.pod(each.uid)->guarded;
  };
  if (std::ranges::any_of(pods, is_guarded)) return;
  for (const PodRef& each : pods) {
    if (SimPod* pod = api_.pod(each.uid); pod != nullptr && pod->runs()) evict(*pod, {});
  }
}

void Driver::preempt(const effect::Preempt& preemption) {
  event::PreemptionEnded ending{preemption};
  for (const PodRef& each : preemption.victims) {
    const SimPod* victim = api_.pod(each.uid);
    if (victim != nullptr && victim->guarded) ending.protected_uids.insert(each.uid);
  }
  std::vector<PodRef> preemptors;
  for (const auto& [ref, room] : preemption.reservations) {
    SimPod* pod = api_.pod(ref.uid);
    if (!ending.protected_uids.empty() || pod == nullptr || !pod->waits()) break;
    pod->pod.reserved = room;
    api_.publish(*pod);
    preemptors.push_back(ref);
  }
  if (preemptors.size() == preemption.reservations.size() && engine().still_needs(preemption)) {
    for (const PodRef& each : preemption.victims) {
      if (SimPod* victim = api_.pod(each.uid); victim != nullptr && victim->runs())
        evict(*victim, preemptors, preemption.motives.at(each.uid));
    }
    ending.evicted = preemption.victims.size();
  }
  tell(std::move(ending));
}

void Driver::carry_out(const Effects& effects) {
  const auto edit = [this](const PodRef& pod, const std::function<void(SimPod&)>& how) {
    write([this, uid = pod.uid, how] {
      api_.pod(uid) == nullptr ? tell(event::PodGone{uid}) : change(uid, how);
    });
  };
  const Overloaded handlers{
      [&](const effect::Call& each) {
        edit(each.pod,
             [gated = each.gated](SimPod& pod) { pod.pod.gated = pod.pod.gated && !gated; });
      },
      [&](const effect::Park& /*each*/) {},
      [&](const effect::Reread& each) {
        const SimPod* pod = api_.pod(each.pod.uid);
        if (pod == nullptr) tell(event::PodGone{each.pod.uid});
        if (pod != nullptr && pod->waits()) tell(event::PodStillUnbound{each.pod.uid});
      },
      [&](const effect::Bind& each) {
        in_bind_.erase(each.pod.uid);
        write([this, each] { send_binding(each); });
      },
      [&](const effect::Adopt& each) {
        edit(each.pod, [allocation = each.allocation](SimPod& pod) {
          if (pod.allocation.pod_uid.empty()) pod.allocation = allocation;
        });
      },
      [&](const effect::MarkStarted& each) {
        edit(each.pod, [](SimPod& pod) { pod.group_state = "started"; });
      },
      [&](const effect::Warn& /*each*/) {},
      [&](const effect::Evict& each) { write([this, each] { evict_together(each.pods); }); },
      [&](const effect::Preempt& each) { write([this, each] { preempt(each); }); },
      [&](const effect::Unreserve& each) {
        edit(each.pod, [](SimPod& pod) { pod.pod.reserved.reset(); });
      }};
  for (const Effect& each : effects) std::visit(handlers, each);
}

Time Driver::next_tick() const {
  Time next = kNever;
  for (const auto& replica : replicas_) next = std::min(next, replica->next_tick());
  return std::max(next, last_tick_ + kTick);
}

void Driver::tick() {
  last_tick_ = now_;
  std::erase_if(in_bind_, [&](const std::string& uid) {
    if (engine().state().phase(uid) == Phase::kReady) return false;
    retry_later(uid);
    return true;
  });
  for (const auto& replica : replicas_) {
    const Effects effects = replica->tick(now_);
    if (replica == replicas_.front()) {
      carry_out(effects);
      continue;
    }
    for (const Effect& each : effects) {  // a standby only reads
      const std::string& uid = std::get<effect::Reread>(each).pod.uid;
      if (api_.pod(uid) == nullptr) replica->handle(event::PodGone{uid}, now_);
    }
  }
}

void Driver::schedule() {
  do {
    while (!tasks_.empty() && tasks_.begin()->first <= now_)
      tasks_.extract(tasks_.begin()).mapped()();
    deliver(now_);
  } while (!scheduler_paused && scheduler_.schedule_one(engine(), now_));
}

void Driver::run_until(Time end) {
  while (true) {
    schedule();
    if (now_ >= next_tick()) {
      tick();
      continue;
    }
    if (now_ >= next_flush_) {
      next_flush_ = kNever;
      scheduler_.retry_for(nullptr);
      continue;
    }
    if (next_flush_ == kNever && scheduler_.has_unsure_pods()) next_flush_ = now_ + kFlushEvery;
    if (now_ >= end) return;
    now_ = std::min({end, next_tick(), next_flush_, tasks_.empty() ? kNever : tasks_.begin()->first,
                     undelivered_.empty() ? kNever : undelivered_.front().first});
  }
}

}  // namespace cellshare::sim
