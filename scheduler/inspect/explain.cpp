#include "scheduler/inspect/explain.hpp"

#include <fmt/format.h>

#include "base/file.hpp"
#include "base/timestamp.hpp"
#include "scheduler/inspect/manifest.hpp"
#include "scheduler/kubernetes/dialects/translation.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"
#include "scheduler/report/why_there.hpp"

namespace cellshare {
namespace {

std::optional<AdmissionSettings> admission_of(const Snapshot& snapshot) {
  const auto& chart = snapshot.installation;
  if (snapshot.chart_hidden) {  // its defaults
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

Explanation explain_bound(Snapshot& snapshot, JsonView object) {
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
  const auto engine = snapshot.cluster.engine();
  result.place = describe_place(engine->inquire(event.uid, clock_now()), pod, allocation,
                                engine->ledger().all_nodes());
  return result;
}

// What is outside the engine's view.
void note_the_rest(const Snapshot& snapshot, JsonView object, const Pod& pod, bool dry_run,
                   Explanation& result) {
  auto& notes = result.notes;
  const JsonView spec = object["spec"];
  const std::string ours = snapshot.scheduler_name();
  const bool elsewhere = spec["schedulerName"].text() != ours;
  if (elsewhere && pod.request.in_vendor_form()) {
    notes.push_back(fmt::format("the scheduler {} places it, and takes no notice of GPU shares",
                                spec["schedulerName"].text()));
  } else if (elsewhere && pod.request.wants_gpus()) {
    result.remedies.insert(result.remedies.begin(),
                           fmt::format("it names the scheduler {}, which gives it no GPU; set "
                                       "schedulerName: {}, or install the webhook",
                                       spec["schedulerName"].text(), ours));
  }
  for (const JsonView gate : spec["schedulingGates"].items()) {
    const auto name = gate["name"].text();
    notes.push_back(name == keys::kGate
                        ? "the queue is long, so it is gated until it fits and its turn has come"
                        : fmt::format("no scheduler tries it until its gate {} is removed", name));
  }
  if (!result.fits_alone && pod.may_preempt && !spec["priorityClassName"].text().empty())
    notes.emplace_back(
        "with its priority class it may evict pods of lower priority, which is not tried here");
  if (pod.constraints.opaque())
    notes.emplace_back(
        "volumes, resource claims, and affinity and spread toward pods outside its gang are "
        "kube-scheduler's to judge, and are not counted here");
  const JsonView last_try = condition_of(object, "PodScheduled");
  // What follows is about resource claims and its own preemption.
  const std::string said = last_try["message"].string();
  const auto end = std::min(said.find(" no new claims"), said.find(" preemption:"));
  if (!said.empty()) notes.push_back("kube-scheduler last said: " + said.substr(0, end));
  if (!dry_run && !elsewhere && (!last_try || last_try["reason"].text() == "SchedulerError"))
    result.remedies.emplace_back(
        "no scheduler has got as far as judging it; if that lasts, run `cellshare doctor`");
}

Explanation explain_unbound(Snapshot& snapshot, JsonView object, bool dry_run) {
  Pod pod = read_pod(object);
  if (!pod.problem.empty())
    return {.pod = pod.ref, .remedies = {"correct its request: " + pod.problem}};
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

  Explanation result = explain_waiting(*snapshot.cluster.engine(), pod, clock_now());
  if (added.size() > 1)
    result.notes.push_back(fmt::format(
        "this takes the gang to have {} members like it, the least that it needs", added.size()));
  for (const std::string& uid : added) snapshot.cluster.tell(event::PodWithdrawn{uid});
  note_the_rest(snapshot, object, pod, dry_run, result);
  return result;
}

Explanation explain(Snapshot& snapshot, JsonView object, bool dry_run) {
  const bool bound = !node_of(object).empty();
  Explanation result{.pod = read_pod_ref(object)};
  if (dry_run && bound) {
    result.remedies.emplace_back("it sets nodeName, so no scheduler places it; remove that");
  } else if (bound) {
    result = explain_bound(snapshot, object);
  } else if (!is_finished(object)) {
    result = explain_unbound(snapshot, object, dry_run);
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

}  // namespace

Explanation explain_pod(Snapshot& snapshot, const std::string& name) {
  // As kubectl takes it, or as `status` prints it.
  const auto parts = tokens(name, "/");
  if (parts.empty() || parts.size() > 2)
    reject("{} is no pod's name; write NAME or NAMESPACE/NAME", quote(name));
  const bool has_space = parts.size() == 2 && parts[0] != "pod" && parts[0] != "pods";
  const std::string path = kube::pod_path(has_space ? parts[0] : snapshot.ns(), parts.back());
  const auto fetch = [&] {
    Document pod = snapshot.remote.get(path);
    if (!pod)
      reject("there is no pod {} in the namespace {}; check -n", quote(parts.back()),
             has_space ? parts[0] : snapshot.ns());
    return pod;
  };
  fetch();  // before the long read of the cluster, and again after it, so that it is no older
  snapshot.read_everything();
  snapshot.fill_queue();
  return explain(snapshot, fetch().root(), false);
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
  snapshot.fill_queue();
  std::vector<Explanation> explanations;
  const Manifest manifest = read();
  for (const event::GroupChanged& group : manifest.groups) snapshot.assume(group);
  explanations.reserve(manifest.pods.size());
  for (const Document& pod : manifest.pods)
    explanations.push_back(explain(snapshot, pod.root(), true));
  return explanations;
}

}  // namespace cellshare
