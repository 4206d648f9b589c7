#include "scheduler/report/waiting.hpp"

#include <fmt/format.h>

#include <map>

#include "scheduler/policy/order.hpp"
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

// In the order of the queue, and then those whose request is invalid.
std::vector<const Pod*> waiting_pods(const State& state) {
  std::vector<const Pod*> pods;
  for (const Job* job : FairQueue::forecast(state)) {
    for (const auto& [turn, each] : job->waiting) {
      if (each->queued) pods.push_back(&each->pod);
    }
  }
  const auto valid = std::ssize(pods);
  for (const auto& [uid, each] : state.pending_pods()) {
    if (each.job == nullptr) pods.push_back(&each.pod);
  }
  std::ranges::sort(pods.begin() + valid, pods.end(), {},
                    [](const Pod* each) { return std::tie(each->created, each->ref.uid); });
  return pods;
}

}  // namespace

WaitingList list_waiting(SharedEngine& shared, const OverviewQuery& query) {
  WaitingList list;
  const Filter filter(query.search);
  {
    const auto engine = shared.lock();
    std::vector<const Pod*> pods = waiting_pods(engine->state());
    list.total = pods.size();
    std::erase_if(pods, [&](const Pod* pod) {
      return (!query.ns.empty() && pod->ref.ns != query.ns) ||
             !(filter.finds(pod->ref.ns, pod->ref.name) || filter.finds(pod->gang.name));
    });
    list.matching = pods.size();
    for (const Pod* pod : slice_of(pods, query.waiting)) list.pods.push_back(view_waiting(*pod));
  }

  const WaitingView* last = nullptr;  // a queue has long runs of equal pods
  std::size_t last_shape = 0;
  for (WaitingView& view : list.pods) {
    const auto engine = shared.lock();
    const Ledger& ledger = engine->ledger();
    const PendingPod* waiting = engine->state().pending(view.pod.uid);
    if (waiting == nullptr || waiting->job == nullptr) continue;
    const Booking* own = ledger.booking(view.pod.uid);
    if (own != nullptr && ledger.node(own->node).spec()) {
      view.reasons = {{"room_kept",
                       "for its next try, room is kept on " + ledger.node(own->node).spec()->name}};
      last = nullptr;
      continue;
    }
    const bool as_last = last != nullptr && waiting->shape == last_shape &&
                         view.gang == last->gang && !waiting->has_rejections;
    view.reasons = as_last
                       ? last->reasons
                       : reasons_by_node(engine->inquire(view.pod.uid, clock_now()), waiting->pod);
    last = waiting->has_rejections ? nullptr : &view;
    last_shape = waiting->shape;
  }
  return list;
}

WaitingView view_waiting(const Pod& pod) {
  WaitingView view{pod.ref, pod.created, pod.gang.name, pod.gated, "an invalid request"};
  if (pod.problem.empty()) view.request = describe_request(pod.request, pod.typed_models);
  if (!pod.problem.empty()) view.reasons = {{"invalid_request", pod.problem}};
  return view;
}

}  // namespace cellshare
