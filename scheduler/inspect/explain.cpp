#include "scheduler/inspect/explain.hpp"

#include <fmt/format.h>

#include "base/file.hpp"
#include "base/timestamp.hpp"
#include "scheduler/inspect/manifest.hpp"
#include "scheduler/inspect/subject.hpp"
#include "scheduler/kubernetes/dialects/translation.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"
#include "scheduler/report/causes.hpp"
#include "scheduler/report/why_there.hpp"
#include "scheduler/server/sync/sync.hpp"

namespace cellshare {
namespace {

bool may_have_webhook(Remote& remote) try {
  return static_cast<bool>(
      remote.get("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/cellshare"));
} catch (const Forbidden&) {
  return true;
}

std::optional<AdmissionSettings> admission_of(Snapshot& snapshot) {
  const auto& chart = snapshot.installation;
  if (snapshot.chart_hidden || (!chart && may_have_webhook(snapshot.remote))) {  // its defaults
    return AdmissionSettings{
        .tolerations = {{"nvidia.com/gpu", {}, "NoSchedule"}, {"amd.com/gpu", {}, "NoSchedule"}},
        .slot = false,
        .dialects = {std::string(kVendorDialect)}};
  }
  if (!chart || chart->flags("--admission-listen").empty()) return std::nullopt;
  AdmissionSettings settings{.scheduler_name = snapshot.scheduler_name(),
                             .slot = chart->flags("--no-slot").empty(),
                             .dialects = chart->flags("--dialect")};
  for (const std::string& each : chart->flags("--toleration"))
    settings.tolerations.push_back(parse_toleration(each));
  return settings;
}

// How much of the cluster the snapshot has.
enum class Sight : std::uint8_t { kCluster, kNamespace };

// Only the node says that a GPU has failed, so without it the server's warning must do.
void note_failed_gpus(Snapshot& snapshot, Explanation& result) try {
  snapshot.remote.list(
      api_path("/api/v1", result.pod.ns, "events"),
      "&fieldSelector=" + http::encode("reason=GPUFailed,involvedObject.uid=" + result.pod.uid),
      [&](JsonView event) {
        result.troubles.push_back(
            fmt::format("at {}: {}", event["lastTimestamp"].text(), event["message"].text()));
      });
} catch (const Forbidden& error) {
  result.notes.push_back(fmt::format("its events are left out: {}", error.what()));
}

Explanation explain_bound(Snapshot& snapshot, JsonView object, Sight sight) {
  const auto [event, problem] = read_bound_pod(object);
  Pod pod = read_pod(object);
  pod.request = request_behind(object, event.booking);
  Explanation result{.pod = pod.ref, .request = describe_request(pod.request, pod.typed_models)};
  Allocation allocation{.pod_uid = event.uid,
                        .node = event.node,
                        .gpus = {event.booking.gpus.begin(), event.booking.gpus.end()},
                        .containers = event.booking.traits().containers};
  if (!problem.empty()) result.notes.push_back("its GPUs are unknown: " + problem);
  if (!allocation.gpus.empty()) {
    const std::string_view record = object["metadata"]["annotations"][keys::kAllocation].text();
    if (record.empty()) result.notes.emplace_back("KubeShare placed it, and cellshare adopted it");
    if (!record.empty()) allocation.score = read_allocation(record).score;
  }
  snapshot.read_group(pod);
  if (sight == Sight::kNamespace && !is_finished(object)) note_failed_gpus(snapshot, result);
  const auto engine = snapshot.cluster.engine();
  note_troubles(engine->ledger(), result);
  if (sight == Sight::kNamespace) {
    result.place = Explanation::Place{.node = allocation.node};
    for (const GpuGrant& grant : allocation.gpus) result.place->gpus.push_back(grant.index);
    return result;
  }
  result.place = describe_place(engine->inquire(event.uid, clock_now()), pod, allocation,
                                engine->ledger().all_nodes());
  return result;
}

void note_last_try(JsonView object, Explanation& result) {
  // What follows is about resource claims and its own preemption.
  const std::string said = condition_of(object, "PodScheduled")["message"].string();
  const auto end = std::min(said.find(" no new claims"), said.find(" preemption:"));
  if (!said.empty()) result.notes.push_back("kube-scheduler last said: " + said.substr(0, end));
}

// What is outside the engine's view.
void note_the_rest(const Snapshot& snapshot, JsonView object, const Pod& pod, bool dry_run,
                   Explanation& result) {
  auto& notes = result.notes;
  const JsonView spec = object["spec"];
  const bool elsewhere = spec["schedulerName"].text() != snapshot.scheduler_name();
  if (elsewhere && pod.request.in_vendor_form()) {
    notes.push_back(fmt::format("the scheduler {} places it, and takes no notice of GPU shares",
                                spec["schedulerName"].text()));
  }
  if (pod.gated)
    notes.emplace_back("the queue is long, so it is gated until it fits and its turn has come");
  if (!result.fits_alone && pod.may_preempt && !spec["priorityClassName"].text().empty() &&
      result.diagnosis.reason != wait_reason::kBudget)
    notes.emplace_back(
        "with its priority class it may evict pods of lower priority, which is not tried here");
  if (pod.constraints.opaque())
    notes.emplace_back(
        "volumes, resource claims, and affinity and spread toward pods outside its gang are "
        "kube-scheduler's to judge, and are not counted here");
  note_last_try(object, result);
  const JsonView last_try = condition_of(object, "PodScheduled");
  if (!dry_run && !elsewhere && (!last_try || last_try["reason"].text() == "SchedulerError"))
    result.diagnosis.remedies.emplace_back(
        "no scheduler has got as far as judging it; if that lasts, run `cellshare doctor`");
}

Explanation explain_from_event(Snapshot& snapshot, JsonView object) {
  const Pod pod = read_pod(object);
  Explanation result{.pod = pod.ref};
  if (pod.problem.empty()) result.request = describe_request(pod.request, pod.typed_models);
  // This user cannot see what our scheduler is called, so only a gate is sure.
  const Diversion diversion{.gate = read_diversion(object, pod, {}).gate};
  const auto engine = snapshot.cluster.engine();
  const auto& told = engine.sidelines().told;
  if (const auto said = told.find(pod.ref.uid); said != told.end()) {
    result.diagnosis = said->second;
  } else if (diversion || !pod.problem.empty()) {
    result.diagnosis = diagnose_unqueued(pod, diversion);
  } else {
    result.diagnosis = {"untold",
                        "cellshare has yet to say why, in an event on the pod",
                        {"ask again in a moment; if that lasts, have an administrator run "
                         "`cellshare doctor`"}};
  }
  note_last_try(object, result);
  return result;
}

Explanation explain_unbound(Snapshot& snapshot, JsonView object, bool dry_run) {
  Pod pod = read_pod(object);
  const Diversion diversion = read_diversion(object, pod, snapshot.scheduler_name());
  if (!pod.problem.empty()) return {.pod = pod.ref, .diagnosis = diagnose_unqueued(pod, diversion)};
  if (dry_run)
    pod.created = format_timestamp(std::chrono::system_clock::now() + std::chrono::seconds(1));
  snapshot.enqueue(pod);
  // A dry run asks about the whole gang, so its missing members are taken to be like this one.
  const auto lacks_members = [&] {
    const auto engine = snapshot.cluster.engine();
    const Job* job = engine->state().job(pod.gang.name);
    return job != nullptr && std::ssize(job->waiting) < job->needed();
  };
  std::vector<std::string> added{pod.ref.uid};
  for (Pod copy = pod; dry_run && lacks_members(); snapshot.enqueue(copy))
    copy.ref.uid = added.emplace_back(fmt::format("{}-{}", pod.ref.uid, added.size()));

  Explanation result = explain_waiting(snapshot.cluster.engine(), pod, clock_now());
  if (added.size() > 1)
    result.notes.push_back(fmt::format(
        "this takes the gang to have {} members like it, the least that it needs", added.size()));
  if (dry_run || diversion) {
    for (const std::string& uid : added) snapshot.cluster.tell(event::PodWithdrawn{uid});
  }
  if (dry_run && result.diagnosis.reason == wait_reason::kItsTurn) result.diagnosis = {};
  if (diversion) {
    const Diagnosis later = std::exchange(result.diagnosis, diagnose_unqueued(pod, diversion));
    if (dry_run) std::ranges::copy(later.remedies, std::back_inserter(result.diagnosis.remedies));
  }
  note_the_rest(snapshot, object, pod, dry_run, result);
  return result;
}

Explanation explain(Snapshot& snapshot, JsonView object, bool dry_run, Sight sight) {
  const bool bound = !node_of(object).empty();
  Explanation result{.pod = read_pod_ref(object)};
  if (dry_run && bound) {
    result.diagnosis.remedies.emplace_back(
        "it sets nodeName, so no scheduler places it; remove that");
  } else if (bound) {
    result = explain_bound(snapshot, object, sight);
  } else if (!is_finished(object)) {
    result = sight == Sight::kCluster ? explain_unbound(snapshot, object, dry_run)
                                      : explain_from_event(snapshot, object);
  }
  result.state = dry_run               ? "dry-run"
                 : is_finished(object) ? "finished"
                 : bound               ? "bound"
                                       : "waiting";
  return result;
}

bool is_valid_in_dialects(std::string_view manifest) try {
  read_manifest(manifest, "default", AdmissionSettings{.dialects = dialect_names()});
  return true;
} catch (const InputError&) {
  return false;
}

Sight read_what_is_allowed(Snapshot& snapshot, const std::string& ns) {
  try {
    snapshot.read_everything();
    snapshot.read_notices(ns);
    snapshot.fill_queue();
    return Sight::kCluster;
  } catch (const Forbidden&) {
    snapshot.notes = {
        "you may not list the cluster's nodes and pods, so this is from the namespace's pods and "
        "events alone"};
  }
  snapshot.read_pods(ns);
  snapshot.read_notices(ns);
  return Sight::kNamespace;
}

}  // namespace

std::vector<Explanation> explain_pods(Snapshot& snapshot, const std::string& name, bool each_pod) {
  // Before the long read of the cluster, and again after it, so that they are no older.
  const auto fetch = [&] { return find_pods(snapshot.remote, snapshot.ns(), name); };
  const Sight sight = read_what_is_allowed(snapshot, read_pod_ref(fetch().front().root()).ns);
  std::vector<Explanation> explanations;
  // By shape and gang: its explanation, and the pods that it also stands for.
  std::map<std::pair<std::size_t, std::string>, std::pair<std::size_t, std::vector<std::string>>>
      alike;
  for (const Document& each : fetch()) {
    if (!each_pod && node_of(each.root()).empty() && !is_finished(each.root())) {
      const Pod pod = read_pod(each.root());
      const auto [first, is_new] = alike.try_emplace({shape_of(pod), pod.gang.name});
      if (!is_new) {
        first->second.second.push_back(pod.ref.name);
        continue;
      }
      first->second.first = explanations.size();
    }
    explanations.push_back(explain(snapshot, each.root(), false, sight));
  }
  for (const auto& [kind, folded] : alike) {
    const auto& [position, names] = folded;
    if (names.empty()) continue;
    explanations[position].notes.push_back(
        fmt::format("also waiting, with the same request: {}; see --all", name_some(names)));
  }
  return explanations;
}

std::vector<Explanation> explain_manifest(Snapshot& snapshot, const std::string& file) {
  const std::string text = read_file(file, kManifestLimitMib);
  const auto read = [&] {
    try {
      return read_manifest(text, snapshot.ns(), admission_of(snapshot));
    } catch (const InputError& error) {
      reject("{}: {}", name_in_messages(file), error.what());
    }
  };
  // Its mistakes need not wait for the cluster, which gives the webhook's settings.
  if (!is_valid_in_dialects(text)) read();
  snapshot.read_everything();
  snapshot.read_notices(snapshot.ns());
  snapshot.fill_queue();
  std::vector<Explanation> explanations;
  const Manifest manifest = read();
  for (const event::GroupChanged& group : manifest.groups) snapshot.assume(group);
  explanations.reserve(manifest.pods.size());
  for (const Document& pod : manifest.pods)
    explanations.push_back(explain(snapshot, pod.root(), true, Sight::kCluster));
  return explanations;
}

}  // namespace cellshare
