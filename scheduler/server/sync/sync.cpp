#include "scheduler/server/sync/sync.hpp"

#include <spdlog/spdlog.h>

#include "annotations/keys.hpp"
#include "base/threads.hpp"
#include "scheduler/kubernetes/binding.hpp"
#include "scheduler/kubernetes/node_reader.hpp"
#include "scheduler/kubernetes/placeholder_pod.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"

namespace cellshare {

void NodeSync::list_begins() {
  const auto engine = cluster_.engine();
  unlisted_.clear();
  for (const NodeId id : engine->ledger().all_nodes())
    unlisted_.insert(engine->ledger().node(id).spec()->name);
}

void NodeSync::list_ends(const std::stop_token& /*stop*/) {
  for (const std::string& name : std::exchange(unlisted_, {}))
    cluster_.tell(event::NodeRemoved{name});
  const auto config = cluster_.config();
  const auto engine = cluster_.engine();
  const Ledger& ledger = engine->ledger();
  for (const auto& [name, gpus] : config->cells.nodes()) {
    if (ledger.node(ledger.find(name)).spec()) continue;
    spdlog::warn(
        "the cell file names a node {}, which the cluster doesn't have; a node-level "
        "cellId must be a name from `kubectl get nodes`",
        quote(name));
  }
  cluster_.nodes_listed = true;
}

void NodeSync::changed(JsonView node) {
  NodeSpec spec = read_node(node, *cluster_.config());
  unlisted_.erase(spec.name);
  const auto engine = cluster_.engine();
  const auto& known = engine->ledger().node(engine->ledger().find(spec.name)).spec();
  if (!known || known->warnings != spec.warnings) {
    for (const std::string& warning : spec.warnings)
      spdlog::warn("node {}: {}", spec.name, warning);
  }
  engine->handle(event::NodeChanged{std::move(spec)}, clock_now());
}

void NodeSync::deleted(JsonView node) {
  cluster_.tell(event::NodeRemoved{node["metadata"]["name"].string()});
}

bool concerns_us(JsonView object, const Pod& pod, std::string_view our_scheduler) {
  return !object["metadata"]["deletionTimestamp"] &&
         ((pod.request.wants_gpus() && !pod.request.in_vendor_form()) || !pod.problem.empty() ||
          object["spec"]["schedulerName"].text() == our_scheduler);
}

Diversion read_diversion(JsonView object, const Pod& pod, const std::string& our_scheduler) {
  Diversion found{.our_scheduler = our_scheduler};
  for (const JsonView gate : object["spec"]["schedulingGates"].items()) {
    if (found.gate.empty() && gate["name"].text() != keys::kGate) found.gate = gate["name"].text();
  }
  const std::string_view named = object["spec"]["schedulerName"].text();
  if (named != our_scheduler && pod.request.wants_gpus() && !pod.request.in_vendor_form())
    found.scheduler = named;
  return found;
}

void PodSync::list_begins() {
  term_to_fence_ = cluster_.term == cluster_.fenced_term ? 0 : cluster_.term.load();
  unbound_.clear();
  unplaced_.clear();
  unlisted_ = diverted_;
  for (std::string& uid : cluster_.engine()->state().listed_uids())
    unlisted_.insert(std::move(uid));
}

void PodSync::list_ends(const std::stop_token& stop) {
  for (const std::string& uid : std::exchange(unlisted_, {})) {
    forget_diversion(uid);
    cluster_.tell(event::PodGone{uid});
  }
  if (const auto term = std::exchange(term_to_fence_, 0)) {
    fence_(std::exchange(unbound_, {}), stop);
    while (!cluster_.nodes_listed && pause_for(stop, std::chrono::milliseconds(10))) {
    }
    if (stop.stop_requested()) return;
    const auto engine = cluster_.engine();
    if (cluster_.term == term) engine->handle(event::TermBegan{}, clock_now());
    cluster_.fenced_term = term;
  }
  cluster_.pods_listed = true;
}

void PodSync::count_unplaced(const std::string& uid, bool unplaced) {
  if (unplaced) {
    unplaced_.insert(uid);
  } else {
    unplaced_.erase(uid);
  }
  unplaced_count_ = unplaced_.size();
}

void PodSync::forget_diversion(const std::string& uid) {
  if (diverted_.erase(uid) > 0) cluster_.engine().sidelines().diverted.erase(uid);
}

void PodSync::note_diversion(JsonView object, const Pod& pod) {
  Diversion diversion = read_diversion(object, pod, scheduler_name_);
  if (!diversion || !concerns_us(object, pod, scheduler_name_))
    return forget_diversion(pod.ref.uid);
  diverted_.insert(pod.ref.uid);
  cluster_.engine().sidelines().diverted[pod.ref.uid] = {pod, std::move(diversion)};
}

void PodSync::note_unbound(JsonView object) {
  if (is_placeholder(object)) return;
  Pod pod = read_pod(object);
  note_diversion(object, pod);
  const auto gates = object["spec"]["schedulingGates"].items().size();
  if (term_to_fence_ != 0 && is_fenced(pod) && gates == 0) unbound_.push_back(pod.ref);
  const bool ours = object["spec"]["schedulerName"].text() == scheduler_name_;
  count_unplaced(pod.ref.uid, ours && gates == 0 && pod.request.wants_gpus());
  if (object["metadata"]["deletionTimestamp"] || gates > (pod.gated ? 1 : 0))
    return cluster_.tell(event::PodWithdrawn{pod.ref.uid});
  cluster_.tell(event::PodPending{std::move(pod), ours});
}

void PodSync::changed(JsonView pod) {
  const std::string uid = pod["metadata"]["uid"].string();
  unlisted_.erase(uid);
  if (node_of(pod).empty() && !is_finished(pod)) return note_unbound(pod);
  count_unplaced(uid, false);
  forget_diversion(uid);
  if (is_finished(pod)) return cluster_.tell(ending_of(pod));

  auto [event, problem] = read_bound_pod(pod);
  const bool first_list = !cluster_.pods_listed;
  if (first_list && !event.booking.gpus.empty())
    cluster_.tell(event::RequestRecalled{request_behind(pod, event.booking)});
  // The first list's pods have been running for a while, and so show in measurements.
  event.settled = first_list;
  const auto engine = cluster_.engine();
  if (!problem.empty() && engine->ledger().booking(uid) == nullptr) {
    spdlog::warn("node {} takes no GPU pod until pod {} ends: {}", event.node,
                 event.booking.full_name(), problem);
  }
  engine->handle(std::move(event), clock_now());
}

void PodSync::deleted(JsonView pod) {
  const std::string uid = pod["metadata"]["uid"].string();
  count_unplaced(uid, false);
  forget_diversion(uid);
  cluster_.tell(event::PodGone{uid});
}

}  // namespace cellshare
