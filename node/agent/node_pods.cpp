#include "node/agent/node_pods.hpp"

#include "annotations/gpu_resources.hpp"
#include "annotations/keys.hpp"
#include "base/error.hpp"
#include "base/quantity.hpp"
#include "node/agent/rivals.hpp"

namespace cellshare::agent {
namespace {

// The API server reports a pod that stops matching as deleted.
constexpr const char* kUnfinished = "status.phase!=Succeeded,status.phase!=Failed";

std::optional<Allocation> own_allocation(JsonView pod) {
  const std::string_view record = pod["metadata"]["annotations"][keys::kAllocation].text();
  if (record.empty()) return std::nullopt;
  try {
    Allocation allocation = read_allocation(record);
    const bool own = allocation.pod_uid == pod["metadata"]["uid"].text() &&
                     allocation.node == pod["spec"]["nodeName"].text();
    return own ? std::optional(std::move(allocation)) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::vector<ContainerSpec> read_specs(JsonView spec) {
  std::vector<ContainerSpec> specs;
  for (const bool init : {true, false}) {
    for (const JsonView container : spec[init ? "initContainers" : "containers"].items()) {
      const std::string_view slots = container["resources"]["limits"][keys::kSlot].text();
      specs.push_back({.name = container["name"].string(),
                       .ordinary_init = init && container["restartPolicy"].text() != "Always",
                       .slots = parse_quantity(slots).value_or(Quantity{}).value});
    }
  }
  return specs;
}

std::map<std::string, VendorAsk> read_vendor_asks(JsonView spec) {
  std::map<std::string, VendorAsk> asks;
  for (const bool init : {true, false}) {
    for (const JsonView container : spec[init ? "initContainers" : "containers"].items()) {
      for (const auto& [name, quantity] : container["resources"]["limits"].members()) {
        const auto count = parse_quantity(quantity.text()).value_or(Quantity{}).value;
        if (!is_vendor_resource(name) || count == 0) continue;
        VendorAsk& ask = asks[std::string(name)];
        ask.most = std::max(ask.most, ask.lasting + count);
        if (!init || container["restartPolicy"].text() == "Always") ask.lasting += count;
      }
    }
  }
  return asks;
}

std::string workload_of(JsonView metadata) {
  for (const JsonView owner : metadata["ownerReferences"].items()) {
    if (owner["controller"].boolean() != true) continue;
    const std::string_view name = owner["name"].text();
    // A Deployment names each of its ReplicaSets after itself and the template.
    const std::string hash = '-' + metadata["labels"]["pod-template-hash"].string();
    if (owner["kind"].text() == "ReplicaSet" && name.ends_with(hash))
      return fmt::format("Deployment/{}", name.substr(0, name.size() - hash.size()));
    return fmt::format("{}/{}", owner["kind"].text(), name);
  }
  return "Pod/" + metadata["name"].string();
}

bool is_running(JsonView status) {
  const auto waits = [](JsonView each) { return static_cast<bool>(each["state"]["waiting"]); };
  return status["phase"].text() == "Running" &&
         std::ranges::none_of(status["containerStatuses"].items(), waits);
}

NodePod read_node_pod(JsonView object) {
  const JsonView metadata = object["metadata"];
  NodePod pod{.uid = metadata["uid"].string(),
              .space = metadata["namespace"].string(),
              .name = metadata["name"].string(),
              .allocation = own_allocation(object),
              .specs = read_specs(object["spec"]),
              .terminating = static_cast<bool>(metadata["deletionTimestamp"]),
              .gpu_plugin = gpu_plugin_in(object),
              .admitted = static_cast<bool>(object["status"]["startTime"]),
              .vendor_asks = read_vendor_asks(object["spec"]),
              .workload = workload_of(metadata),
              .running = is_running(object["status"])};
  for (const char* kind :
       {"initContainerStatuses", "containerStatuses", "ephemeralContainerStatuses"}) {
    for (const JsonView status : object["status"][kind].items()) {
      const std::string_view id = status["containerID"].text();
      if (!id.empty()) pod.containers.emplace(id.substr(id.rfind('/') + 1), status["name"].text());
    }
  }
  return pod;
}

}  // namespace

NodePods::NodePods(kube::Api& api, std::string node_name)
    : api_(api),
      node_name_(std::move(node_name)),
      informer_(api, "/api/v1/pods", fmt::format("spec.nodeName={},{}", node_name_, kUnfinished),
                *this) {}

std::vector<NodePod> NodePods::all() const {
  const std::lock_guard lock(mutex_);
  std::vector<NodePod> pods;
  pods.reserve(by_uid_.size());
  for (const auto& [uid, pod] : by_uid_) pods.push_back(pod);
  return pods;
}

std::optional<NodePod> NodePods::with_uid(const std::string& uid) const {
  const std::lock_guard lock(mutex_);
  const auto found = by_uid_.find(uid);
  return found == by_uid_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<NodePod> NodePods::fetch(const std::string& space, const std::string& name,
                                       const std::stop_token& stop) const {
  http::Reply reply;
  try {
    reply = api_.send({.target = kube::pod_path(space, name)}, stop);
  } catch (const http::TransportError& error) {
    reject("cannot read pod {}/{}: {}", space, name, error.what());
  }
  if (reply.status == 404) return std::nullopt;
  if (!reply.ok()) reject("cannot read pod {}/{}: {}", space, name, kube::describe_failure(reply));
  JsonParser parser;
  const JsonView pod = parser.parse(reply.body);
  const std::string_view phase = pod["status"]["phase"].text();
  if (pod["spec"]["nodeName"].text() != node_name_ || phase == "Succeeded" || phase == "Failed")
    return std::nullopt;
  return read_node_pod(pod);
}

void NodePods::list_begins() {
  in_list_.clear();
}

void NodePods::list_ends(const std::stop_token& /*stop*/) {
  const std::lock_guard lock(mutex_);
  std::erase_if(by_uid_, [&](const auto& entry) { return !in_list_.contains(entry.first); });
  listed_ = true;
}

void NodePods::changed(JsonView pod) {
  NodePod read = read_node_pod(pod);
  const std::string uid = read.uid;
  in_list_.insert(uid);
  const std::lock_guard lock(mutex_);
  by_uid_[uid] = std::move(read);
}

void NodePods::deleted(JsonView pod) {
  const std::string uid = pod["metadata"]["uid"].string();
  in_list_.erase(uid);
  const std::lock_guard lock(mutex_);
  by_uid_.erase(uid);
}

}  // namespace cellshare::agent
