#include "scheduler/report/explanation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "scheduler/policy/guarantees.hpp"
#include "scheduler/policy/order.hpp"
#include "scheduler/report/causes.hpp"
#include "scheduler/report/diagnosis.hpp"
#include "scheduler/report/teams.hpp"
#include "scheduler/report/why_there.hpp"

namespace cellshare {
namespace {

void note_short_gang(const Job* job, Explanation& result) {
  if (job == nullptr || !job->is_gang || !job->is_short()) return;
  result.troubles.push_back(fmt::format(
      "its gang {} is below its minimum, with {} of {}, so those that run may idle their GPUs",
      job->id, job->present(), counted(job->minimum, "member")));
}

void note_team(const State& state, const Pod& pod, Explanation& result) {
  std::ranges::move(describe_team(state, pod.ref.ns), std::back_inserter(result.notes));
  const PendingPod* waiting = state.pending(pod.ref.uid);
  if (!result.fits_alone && pod.may_preempt && waiting != nullptr &&
      Guarantees::may_be_owed(state.ledger(), *waiting->job))
    result.notes.emplace_back(
        "if it fits within the guarantee, it may evict borrowers of no higher priority once they "
        "have run for minRuntime, which is not tried here");
}

void note_those_ahead(const State& state, const PendingPod& waiting, Explanation& result) {
  std::int64_t ahead = 0;
  for (const Job* job : FairQueue::forecast(state)) {
    if (job == waiting.job) break;
    ahead += std::ssize(job->waiting);
  }
  if (ahead > 0)
    result.notes.push_back(fmt::format("free room goes first to the {} ahead of it in the queue",
                                       counted(ahead, "pod")));
}

}  // namespace

Explanation explain_waiting(const SharedEngine::Lock& engine, const Pod& pod, Time now) {
  const State& state = engine->state();
  const Ledger& ledger = state.ledger();
  Explanation result{.pod = pod.ref, .request = describe_request(pod.request, pod.typed_models)};
  if (const Booking* kept = ledger.booking(pod.ref.uid);
      kept != nullptr && kept->phase == Phase::kNominated) {
    result.notes.push_back(fmt::format("room is being cleared for it on {}, by evicting other pods",
                                       ledger.node(kept->node).spec()->name));
  }
  Diagnoser diagnoser(engine, pod, now, Audience::kCluster);
  result.diagnosis = diagnoser.diagnose();
  result.misses = diagnoser.misses();
  const NodeSet& roomy = diagnoser.roomy();
  result.fits_alone = !roomy.empty();
  if (const Diagnosis* told = better_told(engine.sidelines(), pod.ref.uid, result.diagnosis)) {
    result.diagnosis = *told;
  } else if (const auto& placement = diagnoser.placement()) {
    Allocation allocation = allocation_of(pod, ledger.node(placement->node), *placement);
    allocation.score = placement->score.terms();
    result.place = describe_place(diagnoser.inquiry(), pod, allocation, roomy);
  }
  if (pod.has_preferences && pod.gang.name.empty() && roomy.size() > 1)
    result.notes.emplace_back(
        "it has soft preferences, so kube-scheduler's own scores may choose another node");
  note_team(state, pod, result);
  if (const PendingPod* waiting = state.pending(pod.ref.uid)) {
    note_those_ahead(state, *waiting, result);
    note_short_gang(waiting->job, result);
  }
  return result;
}

void note_troubles(const Ledger& ledger, Explanation& result) {
  const Booking* pod = ledger.booking(result.pod.uid);
  if (pod == nullptr) return;
  if (const auto& node = ledger.node(pod->node).spec()) {
    for (const Grant& grant : pod->gpus) {
      const bool is_gone = grant.position == Grant::kAbsent;
      if (!node->managed || (!is_gone && node->gpus[grant.position].device.healthy)) continue;
      result.troubles.push_back(
          is_gone ? fmt::format("{} no longer lists its GPU {}", node->name, grant.index)
                  : fmt::format("its GPU {} on {} has failed", node->gpus[grant.position].number(),
                                node->name));
      result.diagnosis.remedies = {"delete the pod: a new one gets a sound GPU"};
    }
    if (node->cordoned) {
      result.troubles.push_back(fmt::format(
          "its node {} is cordoned: the pod stays, but a new one would go elsewhere", node->name));
    }
  }
  note_short_gang(pod->job, result);
}

}  // namespace cellshare
