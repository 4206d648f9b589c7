#include "scheduler/report/waiting.hpp"

#include <fmt/format.h>

#include <map>

#include "scheduler/policy/order.hpp"
#include "scheduler/report/causes.hpp"
#include "scheduler/report/wording.hpp"

namespace cellshare {
namespace {

std::vector<WaitReason> reasons_by_node(const Inquiry& inquiry, const Pod& pod) {
  NodeSet nodes = inquiry.ledger().all_nodes();
  std::erase_if(nodes, [&](NodeId id) {
    const NodeSpec& node = *inquiry.ledger().node(id).spec();
    return pod.request.wants_gpus() && !node.managed &&
           !(pod.request.in_vendor_form() && has_vendor_resource(node.allocatable));
  });
  const auto of_job = inquiry.job_obstacle();
  std::map<Cause, int> refused;
  int roomy = 0;
  for (auto cause : inquiry.causes(pod, nodes)) {
    if (!cause && of_job) cause = of_job->cause;
    ++(!cause ? roomy : refused[cause == Cause::kHostMemory ? Cause::kCpu : *cause]);
  }

  std::vector<WaitReason> reasons;
  const auto add = [&](int count, std::string_view name, std::string_view clause) {
    if (count > 0) reasons.push_back({std::string(name), fmt::format("{} {}", count, clause)});
  };
  add(roomy, "other_filters",
      "node(s) had room, so its turn has not come or one of kube-scheduler's filters rules them "
      "out");
  add(std::exchange(refused[Cause::kCpu], 0), "no_host_room",
      "node(s) had too little CPU or memory");
  for (const auto& [cause, count] : refused) add(count, cause_name(cause), cause_text(cause));
  if (reasons.empty())
    reasons.push_back({"not_managed", "no node has GPUs that cellshare manages"});
  return reasons;
}

// In the order of the queue, and then those that are not in it, by age.
std::vector<const Pod*> waiting_pods(const SharedEngine::Lock& engine) {
  const State& state = engine->state();
  std::vector<const Pod*> pods;
  for (const Job* job : FairQueue::forecast(state)) {
    for (const auto& [turn, each] : job->waiting) {
      if (each->queued) pods.push_back(&each->pod);
    }
  }
  const auto queued = std::ssize(pods);
  for (const auto& [uid, each] : state.pending_pods()) {
    if (each.job == nullptr) pods.push_back(&each.pod);
  }
  for (const auto& [uid, each] : engine.sidelines().diverted) {
    if (is_diverted(state, uid)) pods.push_back(&each.pod);
  }
  std::ranges::sort(pods.begin() + queued, pods.end(), {},
                    [](const Pod* each) { return std::tie(each->created, each->ref.uid); });
  return pods;
}

WaitingView view_of(const Pod& pod) {
  return {
      pod.ref, pod.created, pod.gang.name, pod.gated,
      pod.problem.empty() ? describe_request(pod.request, pod.typed_models) : "an invalid request"};
}

}  // namespace

bool is_diverted(const State& state, const std::string& uid) {
  return state.pending(uid) == nullptr && state.phase(uid) == Phase::kWaiting;
}

const WaitFinder::Finding& WaitFinder::of_queued(const SharedEngine::Lock& engine,
                                                 const PendingPod& waiting) {
  const State& state = engine->state();
  const Job& job = *waiting.job;
  const Pod& pod = waiting.pod;
  const Phase phase = state.phase(pod.ref.uid);
  const bool job_is_apart = job.is_gang || phase != Phase::kWaiting || waiting.misses > 0 ||
                            engine.sidelines().protected_pods.contains(job.id);
  // Room that is kept for a later job is no obstacle.
  const auto later = std::ranges::count_if(state.keeping(), [&](const auto& each) {
    return goes_before(state.ledger(), job, *each.second);
  });
  const std::string& own = waiting.has_rejections ? pod.ref.uid
                           : job_is_apart         ? job.id
                                                  : pod.ref.ns;
  const auto [known, is_new] = known_.try_emplace(
      {own, waiting.shape, later, phase, pod.refused && !waiting.verdict.has_value()});
  if (is_new) {
    Diagnoser diagnoser(engine, pod, clock_now(), audience_);
    known->second = {diagnoser.diagnose(), reasons_by_node(diagnoser.inquiry(), pod)};
  }
  return known->second;
}

std::optional<WaitFinder::Finding> WaitFinder::find(const SharedEngine::Lock& engine,
                                                    const std::string& uid) {
  const State& state = engine->state();
  const Sidelines& sidelines = engine.sidelines();
  const PendingPod* waiting = state.pending(uid);
  if (waiting == nullptr || waiting->job == nullptr) {
    const auto diverted = sidelines.diverted.find(uid);
    if (waiting == nullptr && diverted == sidelines.diverted.end()) return std::nullopt;
    const Pod& pod = waiting != nullptr ? waiting->pod : diverted->second.pod;
    const Diagnosis found =
        diagnose_unqueued(pod, waiting != nullptr ? Diversion{} : diverted->second.diversion);
    return Finding{found, {{found.reason, pod.problem.empty() ? found.cause : pod.problem}}};
  }
  if (is_committed(state.phase(uid))) return std::nullopt;

  const Booking* own = state.ledger().booking(uid);
  const NodeSpec* kept_on = own == nullptr ? nullptr : state.ledger().node(own->node).spec().get();
  Finding found = kept_on != nullptr && own->phase >= Phase::kOffered
                      ? Finding{diagnose_called(kept_on->name)}
                      : of_queued(engine, *waiting);
  if (const Diagnosis* told = better_told(sidelines, uid, found.diagnosis)) {
    if (told->reason != wait_reason::kBudget) found.reasons = {{told->reason, told->cause}};
    found.diagnosis = *told;
  } else if (kept_on != nullptr) {
    found.reasons.push_back({"room_kept", "for its next try, room is kept on " + kept_on->name});
  }
  return found;
}

WaitingList list_waiting(SharedEngine& shared, const OverviewQuery& query) {
  WaitingList list;
  const Filter filter(query.search);
  {
    const auto engine = shared.lock();
    std::vector<const Pod*> pods = waiting_pods(engine);
    list.total = pods.size();
    std::erase_if(pods, [&](const Pod* pod) {
      return (!query.ns.empty() && pod->ref.ns != query.ns) ||
             !(filter.finds(pod->ref.ns, pod->ref.name) || filter.finds(pod->gang.name));
    });
    list.matching = pods.size();
    for (const Pod* pod : slice_of(pods, query.waiting)) list.pods.push_back(view_of(*pod));
  }

  WaitFinder finder(query.ns.empty() ? Audience::kCluster : Audience::kNamespace);
  for (WaitingView& view : list.pods) {
    auto found = finder.find(shared.lock(), view.pod.uid);
    if (!found) continue;
    view.reasons = std::move(found->reasons);
    view.cause = std::move(found->diagnosis.cause);
    view.remedies = std::move(found->diagnosis.remedies);
  }
  return list;
}

}  // namespace cellshare
