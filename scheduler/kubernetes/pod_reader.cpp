#include "scheduler/kubernetes/pod_reader.hpp"

#include <algorithm>

#include "annotations/keys.hpp"
#include "base/timestamp.hpp"
#include "scheduler/kubernetes/constraints_reader.hpp"
#include "scheduler/kubernetes/dialects/aliyun.hpp"
#include "scheduler/kubernetes/dialects/gangs.hpp"
#include "scheduler/kubernetes/dialects/kubeshare.hpp"
#include "scheduler/kubernetes/dialects/resource_form.hpp"
#include "scheduler/kubernetes/dialects/sharedgpu.hpp"
#include "scheduler/kubernetes/resources_reader.hpp"

namespace cellshare {
namespace {

int priority_of(JsonView pod) {
  return static_cast<int>(pod["spec"]["priority"].integer().value_or(0));
}

Request read_gpu_request(JsonView pod, PodKeys keys) {
  const auto from_resources = resource_form::as_keys(pod, keys);
  keys.annotations.insert(keys.annotations.end(), from_resources.begin(), from_resources.end());
  std::vector<ContainerName> containers;
  for (const JsonView each : pod["spec"]["initContainers"].items())
    containers.push_back({each["name"].text(), each["restartPolicy"].text() != "Always"});
  for (const JsonView each : pod["spec"]["containers"].items())
    containers.push_back({each["name"].text()});
  Resources host = pod_resources(pod["spec"]);
  // Beside another system's resource, the vendor's may be that system's too.
  const bool is_others = has_vendor_resource(host) && !pod_gpu_resources(pod).other.empty();
  Request request =
      sharedgpu::read_request(keys, pod["metadata"]["namespace"].text(), containers,
                              is_others ? std::vector<Demand>{} : vendor_demands(host));
  request.host = std::move(host);
  request.as_resources = !from_resources.empty();
  return request;
}

std::optional<Allocation> reservation_of(JsonView pod) {
  const std::string_view record = pod["metadata"]["annotations"][keys::kReserved].text();
  if (record.empty()) return std::nullopt;
  try {
    Allocation room = read_allocation(record);
    if (room.pod_uid == pod["metadata"]["uid"].text()) return room;
  } catch (const InputError&) {  // it is then as good as none
  }
  return std::nullopt;
}

Allocation allocation_on(JsonView pod) {
  const JsonView metadata = pod["metadata"];
  const JsonView record = metadata["annotations"][keys::kAllocation];
  if (record.text().empty()) return {.gpus = kubeshare::read_grants(pod)};
  try {
    Allocation allocation = read_allocation(record.text());
    const bool own =
        allocation.pod_uid == metadata["uid"].text() && allocation.node == node_of(pod);
    return own ? std::move(allocation) : Allocation{};
  } catch (const InputError& error) {
    if (metadata["annotations"][keys::kUuid].text().empty()) return {};  // it was given no GPU
    reject("{}: {}", keys::kAllocation, error.what());
  }
}

bool would_be_made_elsewhere(JsonView pod) {
  return std::ranges::any_of(pod["metadata"]["ownerReferences"].items(), [](JsonView owner) {
    const std::string_view kind = owner["kind"].text();
    return owner["controller"].boolean() == true && kind != "DaemonSet" && kind != "Node";
  });
}

// As `kubectl drain` judges it, but that shared memory is no data to lose.
bool is_replaceable(JsonView pod) {
  const auto is_local_disk = [](JsonView volume) {
    return volume["emptyDir"] && volume["emptyDir"]["medium"].text().empty();
  };
  return would_be_made_elsewhere(pod) &&
         std::ranges::none_of(pod["spec"]["volumes"].items(), is_local_disk);
}

// Only what traits_of keeps of a bound pod.
Pod read_neighbour(JsonView pod) {
  Pod read{
      .constraints = {.ports = read_host_ports(pod), .anti_affinity = read_anti_affinity(pod)}};
  const PodKeys keys = PodKeys::of(pod);
  try {
    read.request.sharing = sharedgpu::read_sharing(keys, pod["metadata"]["namespace"].text());
    read.gang = read_gang(keys, pod);
  } catch (const InputError&) {  // somebody else placed it, and it is in no gang of ours
  }
  if (!read.gang.name.empty()) read.controller = controller_of(pod);
  return read;
}

}  // namespace

PodRef read_pod_ref(JsonView pod) {
  const JsonView metadata = pod["metadata"];
  return {metadata["uid"].string(), metadata["namespace"].string(), metadata["name"].string()};
}

std::string_view node_of(JsonView pod) {
  return pod["spec"]["nodeName"].text();
}

JsonView condition_of(JsonView pod, std::string_view type) {
  for (const JsonView condition : pod["status"]["conditions"].items()) {
    if (condition["type"].text() == type) return condition;
  }
  return {};
}

bool is_finished(JsonView pod) {
  const std::string_view phase = pod["status"]["phase"].text();
  return phase == "Succeeded" || phase == "Failed";
}

bool was_refused(JsonView pod) {
  return condition_of(pod, "PodScheduled")["reason"].text() == "Unschedulable";
}

bool has_our_gate(JsonView pod) {
  return std::ranges::any_of(pod["spec"]["schedulingGates"].items(),
                             [](JsonView gate) { return gate["name"].text() == keys::kGate; });
}

Pod read_pod(JsonView pod) {
  const JsonView metadata = pod["metadata"];
  const JsonView annotations = metadata["annotations"];
  const PodKeys keys = PodKeys::of(pod);
  const JsonView models = metadata["labels"][keys::kModel];
  Pod read{.ref = read_pod_ref(pod),
           .version = metadata["resourceVersion"].string(),
           .created = metadata["creationTimestamp"].string(),
           .controller = controller_of(pod),
           .priority = priority_of(pod),
           .may_preempt = pod["spec"]["preemptionPolicy"].text() != "Never",
           .has_preferences = has_preferences(pod),
           .has_copied_results = annotations[keys::kUuid] || annotations[keys::kAllocation],
           .told_gpu_size = static_cast<bool>(annotations[aliyun::kPodMemory]),
           .refused = was_refused(pod),
           .nominated = !pod["status"]["nominatedNodeName"].text().empty(),
           .gated = has_our_gate(pod),
           .labels = Labels(keys.labels),
           .constraints = read_constraints(pod),
           .reserved = reservation_of(pod),
           .typed_models = (models ? models : annotations[keys::kModel]).string()};
  try {
    sharedgpu::reject_unknown_keys(keys);
    Request request = read_gpu_request(pod, keys);
    const GpuResources foreign = pod_gpu_resources(pod);
    request.vendor_gpus = foreign.unplaced();
    if (foreign.any() && request.wants_gpus() && !request.in_vendor_form()) {
      reject("the pod has both {} and another plugin's GPU resource; remove {}", keys::kRequest,
             std::max({foreign.vendor, foreign.mig, foreign.other}));
    }
    read.gang = read_gang(keys, pod);
    read.movable = keys(keys::kMovable, parse_switch) == true && would_be_made_elsewhere(pod);
    read.request = std::move(request);
  } catch (const InputError& error) {
    read.problem = error.what();
  }
  return read;
}

Pod read_valid_pod(JsonView pod) {
  Pod read = read_pod(pod);
  if (!read.problem.empty()) throw InputError(read.problem);
  return read;
}

Request request_behind(JsonView pod, const Booking& booking) {
  PodKeys keys = PodKeys::of(pod);
  for (const auto key : kubeshare::overwritten_keys(pod))
    std::erase_if(keys.annotations, [&](const auto& each) { return each.first == key; });
  Request request;
  try {
    request = read_gpu_request(pod, keys);
  } catch (const InputError&) {  // edited since it was bound
    if (!booking.gpus.empty())
      request.demands = {{static_cast<int>(booking.gpus.size()), booking.gpus.front().share}};
  }
  request.host = booking.host;
  request.vendor_gpus = booking.vendor_gpus;
  return request;
}

namespace {

// Null unless it may be moved.
std::shared_ptr<const Pod> read_movable(JsonView pod, const Allocation& allocation) {
  const JsonView metadata = pod["metadata"];
  if (allocation.gpus.empty() ||
      !(metadata["labels"][keys::kMovable] || metadata["annotations"][keys::kMovable]))
    return nullptr;
  Pod read = read_pod(pod);
  read.moved_from = allocation.moved_from;
  return read.movable ? std::make_shared<const Pod>(std::move(read)) : nullptr;
}

// Rounded down, since the API server gives whole seconds.
std::chrono::seconds time_since_bound(JsonView pod) {
  const auto bound =
      parse_timestamp(condition_of(pod, "PodScheduled")["lastTransitionTime"].text());
  const auto now = std::chrono::system_clock::now();
  const auto age = std::chrono::floor<std::chrono::seconds>(now - bound.value_or(now));
  return std::clamp<std::chrono::seconds>(age - std::chrono::seconds(1), {}, std::chrono::years(1));
}

}  // namespace

BoundPod read_bound_pod(JsonView pod) {
  const JsonView metadata = pod["metadata"];
  const JsonView disruption = condition_of(pod, "DisruptionTarget");
  const std::string_view group_state = metadata["annotations"][keys::kGroupState].text();
  BoundPod bound{{metadata["uid"].string(), std::string(node_of(pod))}};
  Allocation allocation;
  try {
    allocation = allocation_on(pod);
  } catch (const InputError& error) {
    bound.problem = error.what();
  }
  Booking& booking = bound.event.booking;
  const GpuResources foreign = pod_gpu_resources(pod);
  booking = {.vendor_gpus = foreign.unplaced(),
             .unreadable = !bound.problem.empty(),
             .ours = !group_state.empty() || (!allocation.gpus.empty() && !foreign.any()),
             .gang_starting = group_state == "starting",
             .preempted = disruption["reason"].text() == "PreemptionByScheduler" &&
                          disruption["status"].text() == "True",
             .replaceable = !allocation.gpus.empty() && is_replaceable(pod),
             .priority = priority_of(pod),
             .host = pod_resources(pod["spec"]),
             .ns = metadata["namespace"].string(),
             .name = metadata["name"].string(),
             .labels = LabelDigest(key_values(metadata["labels"])),
             .shared_traits = traits_of(read_neighbour(pod), std::move(allocation.containers))};
  booking.movable = read_movable(pod, allocation);
  bound.event.age = time_since_bound(pod);
  booking.gpus.reserve(allocation.gpus.size());
  for (GpuGrant& grant : allocation.gpus) booking.gpus.push_back({std::move(grant)});
  if (const JsonView deleted = metadata["deletionTimestamp"]) {
    const auto now = std::chrono::system_clock::now();
    bound.event.grace_left = std::chrono::ceil<std::chrono::seconds>(
        parse_timestamp(deleted.text()).value_or(now) - now);
  }
  return bound;
}

Event ending_of(JsonView pod) {
  std::string uid = pod["metadata"]["uid"].string();
  if (pod["status"]["phase"].text() != "Succeeded") return event::PodGone{std::move(uid)};
  Pod member = read_neighbour(pod);
  return event::PodSucceeded{std::move(uid), std::move(member.gang), std::move(member.controller)};
}

}  // namespace cellshare
