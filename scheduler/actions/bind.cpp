#include "scheduler/actions/bind.hpp"

#include "scheduler/actions/seats.hpp"

namespace cellshare {
namespace {

// kube-scheduler waits 40 s for a bind, and the Bindings have yet to be written.
constexpr auto kLongestSeating = std::chrono::seconds(30);
// With so many in bind and more still coming, kube-scheduler is merely slow, and would be no faster
// at the next try. The rest keep their seats.
constexpr int kManyReady = 100;
constexpr auto kLaunchManyAfter = std::chrono::seconds(20);

effect::Bind binding_of(const Ledger& ledger, const PendingPod& waiting) {
  const Pod& pod = waiting.pod;
  const Placement& placement = waiting.placement;
  const Node& node = ledger.node(placement.node);
  effect::Bind binding{.pod = pod.ref,
                       .version = pod.version,
                       .request = pod.request,
                       .allocation = allocation_of(pod, node, placement),
                       .has_copied_results = pod.has_copied_results,
                       .has_reserved = pod.reserved.has_value()};
  binding.allocation.score = placement.score.terms();
  binding.allocation.moved_from = waiting.moved_from;
  const GpuMask gpus = placement.all_gpus();
  for (std::size_t position = 0; position < node.gpus().size(); ++position) {
    if (!gpus[position]) continue;
    if (!binding.cell_ids.empty()) binding.cell_ids += ',';
    binding.cell_ids += node.spec()->gpus[position].cell_id;
    if (pod.told_gpu_size)
      binding.gpu_bytes = std::max(binding.gpu_bytes, node.gpus()[position].memory_bytes);
  }
  if (const Job& job = *waiting.job; job.is_gang)
    binding.group_state = job.started || job.minimum == 1 ? "started" : "starting";
  return binding;
}

// Where it goes on that node: as held if that is still free.
std::variant<Placement, Cause> recheck(Cycle& cycle, PendingPod& pod, NodeId id, bool as_held) {
  Trial trial = cycle.state.trial();
  set_aside_own(trial, {pod.job, {&pod}});
  const Node& node = trial.ledger().node(id);
  if (as_held) {  // filter has weighed the reservations, and any made since count on this pod
    if (node.summary().kept || trial.ledger().quotas().find(pod.pod.ref.ns) != nullptr)
      set_aside_reservations(trial, cycle.state);
  } else {
    set_aside_later(trial, cycle.state, *pod.job);
  }
  const Placer placer(trial.ledger(), pod.pod, cycle.scoring);
  if (as_held && placer.fit().fits(node, pod.placement.gpus)) return pod.placement;
  if (const auto cause = placer.fit().cause(node)) return *cause;
  return *placer.on(id);
}

}  // namespace

std::optional<Cause> bind(Cycle& cycle, PendingPod& pod, std::string_view node) {
  State& state = cycle.state;
  Job& job = *pod.job;
  const std::string uid = pod.pod.ref.uid;
  const NodeId known = state.ledger().find(node);
  const bool as_held = state.phase(uid) >= Phase::kOffered && pod.placement.node == known &&
                       placement_stands(state.ledger(), pod);
  const bool together = job.seated || job.starts_together();
  if (job.is_gang) state.set_queued(pod);
  if (together && !(job.seated && as_held)) return Cause::kGangForming;

  auto outcome =
      job.minimum == 0 && !job.started ? job.no_minimum : recheck(cycle, pod, known, as_held);
  if (const Cause* cause = std::get_if<Cause>(&outcome)) {
    unseat(state, job);
    if (state.phase(uid) >= Phase::kOffered) state.release(uid);
    if (const PendingPod* left = state.pending(uid); left != nullptr && !left->queued)
      state.remove_pending(uid);
    return *cause;
  }
  auto& placement = std::get<Placement>(outcome);
  placement.node = state.node_named(node);
  Statement statement(state);
  statement.place(pod, placement);
  statement.commit(together ? Phase::kReady : Phase::kBinding, cycle.now);
  pod.call = PendingPod::Call::kNone;
  if (together) {
    job.launching = job.launching || (job.count(Phase::kReady) >= kManyReady &&
                                      cycle.now >= job.seated_at + kLaunchManyAfter);
    // A gang gets more time for as long as its members keep coming.
    const Time latest = job.launching ? kNever : job.seated_at + kLongestSeating;
    job.seats_end =
        std::max(job.seats_end, std::min(cycle.now + cycle.rules.gang_timeout / 2, latest));
    launch(cycle, job);
  } else {
    effect::Bind binding = binding_of(state.ledger(), pod);
    binding.allocation.node = node;
    cycle.effects.emplace_back(std::move(binding));
  }
  return std::nullopt;
}

void launch(Cycle& cycle, Job& job) {
  State& state = cycle.state;
  const int coming = job.count(Phase::kSeated, Phase::kHeld);
  if (!job.seated || (coming > 0 && !job.launching)) return;
  const Bookings ready = job.in(Phase::kReady, Phase::kReady);
  // The first has waited for a while, and its node or its quota may have changed meanwhile.
  const auto stands = [&](const Booking* each) {
    PendingPod& pod = *state.pending(*each->uid);
    if (!placement_stands(state.ledger(), pod)) return false;
    const auto outcome = recheck(cycle, pod, each->node, true);
    const Placement* placement = std::get_if<Placement>(&outcome);
    return placement != nullptr && placement->gpus == pod.placement.gpus;
  };
  if (std::ssize(ready) + coming < job.needed() || !std::ranges::all_of(ready, stands))
    return unseat(state, job);
  job.seated = coming > 0;
  job.timeouts = 0;
  for (const Booking* each : ready) {
    cycle.effects.emplace_back(binding_of(state.ledger(), *state.pending(*each->uid)));
    state.set_phase(*each, Phase::kBinding);
  }
}

}  // namespace cellshare
