#include "scheduler/server/effects/binder.hpp"

#include <spdlog/spdlog.h>

#include <latch>

#include "scheduler/kubernetes/binding.hpp"

namespace cellshare {
namespace {

constexpr int kBindThreads = 16;
constexpr int kMostConflicts = 4;
// kube-scheduler writes to each refused pod at once, and thousands of writes can cost it its Lease.
constexpr std::size_t kRefusalsPerSweep = 20;
constexpr const char* kNotLeading = "this replica cannot confirm that it leads";

void answer(const PodRef& pod, const Binder::Caller& caller, const std::string& error) {
  if (!error.empty()) spdlog::warn("cannot bind {}: {}", pod.full_name(), error);
  caller.answer(error);
}

}  // namespace

Binder::Binder(kube::Api& api, Cluster& cluster, Leadership& leadership)
    : api_(api),
      cluster_(cluster),
      leadership_(leadership),
      pods_(api, cluster),
      pool_(kBindThreads) {}

Binder::~Binder() {
  stop_.request_stop();
}

std::string Binder::write(effect::Bind& binding, std::uint64_t term) {
  using enum PodReply::State;
  const PodRef& ref = binding.pod;
  const std::stop_token stop = stop_.get_token();
  for (int conflicts = 0;; ++conflicts) {
    // We led after this version of the pod existed, so a new leader's fence will replace it.
    if (is_fenced(binding) && !leadership_.confirm(term, stop)) {
      cluster_.tell(event::BindFailed{ref.uid});
      return kNotLeading;
    }
    int status = 0;
    std::string problem;
    try {
      const http::Reply reply = api_.send(binding_call(binding), stop);
      if (reply.ok()) {
        cluster_.tell(event::BindSucceeded{ref.uid});
        return "";
      }
      status = reply.status;
      problem = kube::describe_failure(reply);
    } catch (const http::TransportError& error) {
      problem = error.what();
    }

    // Even a refusal is followed by a look: the client resends on a connection that was cut.
    const bool refused = status >= 400 && status < 500;
    PodReply seen = refused ? pods_.read(ref, stop) : PodReply{};
    if (seen.state == kUnknown) seen = pods_.settle(ref, clock_now(), stop);
    if (seen.state == kBound && seen.node == binding.allocation.node) return "";
    if (seen.state != kUnbound) return seen.problem.empty() ? problem : seen.problem;

    const bool same_request = seen.pending && seen.pending->request == binding.request;
    if (status != 409 || !same_request || conflicts == kMostConflicts) {
      cluster_.tell(event::BindFailed{ref.uid});
      return "the API server did not bind the pod: " + problem;
    }
    binding.version = seen.pending->version;
  }
}

void Binder::finish(effect::Bind binding, std::uint64_t term, const Caller& caller) {
  const Allocation& allocation = binding.allocation;
  const std::string error = write(binding, term);
  if (error.empty() && !allocation.gpus.empty()) {
    spdlog::info("bound {} to {}, GPU {}", binding.pod.full_name(), allocation.node,
                 device_list(allocation.gpus));
  }
  answer(binding.pod, caller, error);
}

void Binder::send(effect::Bind binding, std::uint64_t term) {
  const std::lock_guard lock(waiting_mutex_);
  Caller caller = std::move(waiting_.extract(binding.pod.uid).mapped().caller);
  pool_.submit([this, term, binding = std::move(binding), caller = std::move(caller)] {
    finish(binding, term, caller);
  });
}

std::optional<std::string> Binder::begin(const PodRef& ref, const std::string& node,
                                         const Caller& caller) {
  std::optional<Pod> pod;
  bool completes_gang = false;
  {
    const auto engine = cluster_.engine();
    const Phase phase = engine->state().phase(ref.uid);
    if (phase == Phase::kHeld || phase == Phase::kSeated) {
      const PendingPod& held = *engine->state().pending(ref.uid);
      pod = held.pod;
      completes_gang = held.job->seated && held.job->count(Phase::kSeated, Phase::kHeld) == 1;
    }
  }
  if (completes_gang) sweep();
  if (!pod) {  // the hold expired, or was another process's
    PodReply seen = pods_.read(ref, stop_.get_token());
    if (seen.node == node) return "";
    if (!seen.pending) return seen.problem;
    pod = std::move(seen.pending);
  }

  std::uint64_t term = 0;
  Engine::BindAnswer verdict;
  {
    const auto engine = cluster_.engine();
    term = cluster_.term;
    if (term == 0 || term != cluster_.fenced_term) return kNotLeading;
    if (is_committed(engine->state().phase(ref.uid))) return "the pod is already being bound";
    verdict = engine->bind(std::move(*pod), node, clock_now());
    if (verdict.refusal)
      return fmt::format("the pod no longer fits on {}: 1 {}", node, cause_text(*verdict.refusal));
    const auto is_own = [&](const Effect& each) {
      return std::get<effect::Bind>(each).pod.uid == ref.uid;
    };
    if (verdict.bindings.size() != 1 || !is_own(verdict.bindings.front())) {
      {
        const std::lock_guard lock(waiting_mutex_);
        if (const auto earlier = waiting_.extract(ref.uid))
          earlier.mapped().caller.answer("it was called again");
        waiting_[ref.uid] = {ref, caller};
      }
      for (Effect& each : verdict.bindings) send(std::get<effect::Bind>(std::move(each)), term);
      return std::nullopt;
    }
  }
  finish(std::get<effect::Bind>(std::move(verdict.bindings.front())), term, caller);
  return std::nullopt;
}

void Binder::bind(PodRef pod, std::string node, Caller caller) {
  pool_.submit([this, pod = std::move(pod), node = std::move(node), caller = std::move(caller)] {
    // kube-scheduler has then given the node's CPU and memory to others.
    if (caller.hung_up()) return answer(pod, caller, "kube-scheduler stopped waiting");
    if (const auto error = begin(pod, node, caller)) answer(pod, caller, *error);
  });
}

void Binder::sweep() {
  std::vector<std::string> deserted;
  {
    const std::lock_guard lock(waiting_mutex_);
    if (waiting_.empty()) return;
    for (const auto& [uid, each] : waiting_) {
      if (each.caller.hung_up()) deserted.push_back(uid);
    }
  }
  std::vector<Waiting> unseated;
  {
    const auto engine = cluster_.engine();
    for (std::string& uid : deserted)
      engine->handle(event::BindAbandoned{std::move(uid)}, clock_now());
    const std::lock_guard lock(waiting_mutex_);
    for (auto each = waiting_.begin();
         each != waiting_.end() && unseated.size() < kRefusalsPerSweep;) {
      const auto entry = each++;
      if (engine->state().phase(entry->first) != Phase::kReady)
        unseated.push_back(std::move(waiting_.extract(entry).mapped()));
    }
  }
  for (const auto& [pod, caller] : unseated)
    answer(pod, caller, "the rest of its gang did not arrive in time");
}

void Binder::fence(const std::vector<PodRef>& pods, const std::stop_token& stop) {
  const Time began = clock_now();
  std::latch unsettled(std::ssize(pods));
  for (const PodRef& pod : pods) {
    pool_.submit([&] {
      if (!stop.stop_requested()) pods_.settle(pod, began, stop);
      unsettled.count_down();
    });
  }
  unsettled.wait();
}

}  // namespace cellshare
