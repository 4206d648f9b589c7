#include <fmt/format.h>

#include "scheduler/doctor/checks.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"
#include "scheduler/kubernetes/resources_reader.hpp"
#include "scheduler/report/wording.hpp"

namespace cellshare::checks {
namespace {

template <typename Test>
std::vector<std::string> pods_on(const Node& node, Test test) {
  std::vector<std::string> names;
  for (const Booking* each : node.bookings()) {
    if (test(*each)) names.push_back(each->full_name());
  }
  std::ranges::sort(names);
  return names;
}

// Kubelet takes their GPUs to be free, so the vendor's plugin would hand them out.
std::vector<std::string> sharing_pods(const Node& node) {
  return pods_on(node, [](const Booking& each) {
    return !each.gpus.empty() && !has_vendor_resource(each.host);
  });
}

bool is_vendors(const NodeSpec& node) {
  return std::ranges::any_of(node.allocatable.others, [&](const auto& each) {
    return (each.first == kNvidiaGpu || each.first == kAmdGpu) && !node.is_offering(each.first);
  });
}

// Kubelet's pod-resources API leaves out ordinary init containers, and other systems' ids name no
// GPU.
std::vector<std::string> pods_to_be_unknown(Snapshot& snapshot, const std::string& node) {
  std::vector<std::string> names;
  const std::string query =
      "spec.nodeName=" + node + ",status.phase!=Succeeded,status.phase!=Failed";
  snapshot.remote.list("/api/v1/pods", "&fieldSelector=" + http::encode(query), [&](JsonView pod) {
    const GpuResources asked = pod_gpu_resources(pod);
    const auto demands = vendor_demands(pod_resources(pod["spec"]));
    const auto is_hidden = [&](const Demand& demand) {
      std::int64_t listed = 0;
      for (const char* kind : {"initContainers", "containers"}) {
        for (const JsonView each : pod["spec"][kind].items()) {
          if (kind[0] == 'c' || each["restartPolicy"].text() == "Always")
            listed += read_resources(each["resources"]["limits"]).amount(demand.resource);
        }
      }
      return listed < demand.count;
    };
    if (!asked.other.empty() || (asked.any() && demands.empty()) ||
        (!pod["metadata"]["annotations"][keys::kAllocation] &&
         std::ranges::any_of(demands, is_hidden)))
      names.push_back(read_pod_ref(pod).full_name());
  });
  return names;
}

}  // namespace

Verdicts handovers(Snapshot& snapshot) {
  std::vector<std::string> exposed;
  std::vector<std::string> unknown;
  const auto engine = snapshot.cluster.engine();
  for (const NodeId id : engine->ledger().all_nodes()) {
    const Node& node = engine->ledger().node(id);
    const NodeSpec& spec = *node.spec();
    const auto add = [&](std::vector<std::string>& list, const std::vector<std::string>& pods) {
      for (const std::string& pod : pods) list.push_back(fmt::format("{} on {}", pod, spec.name));
    };
    if (is_vendors(spec) && !spec.managed) add(exposed, sharing_pods(node));
    if (!spec.managed || is_vendors(spec)) continue;
    add(unknown, pods_on(node, [&](const Booking& each) {
          return node.is_unbooked(each) &&
                 std::ranges::count(spec.unbooked, *each.uid, &UnbookedPod::uid) == 0;
        }));
  }
  Verdicts found;
  if (!exposed.empty()) {
    found.push_back(failed("the vendor's plugin can hand out the GPUs of " + name_some(exposed),
                           "end these pods, or turn that plugin off on their nodes"));
  }
  if (!unknown.empty()) {
    found.push_back(warning("nothing says which GPUs these have: " + name_some(unknown),
                            "their nodes take GPU pods again once they have ended"));
  }
  return found;
}

Verdicts handover(Snapshot& snapshot, const std::string& name) {
  std::vector<std::string> must_end;
  bool is_ours = false;
  {
    const auto engine = snapshot.cluster.engine();
    const Node& node = engine->ledger().node(engine->ledger().find(name));
    if (!node.spec()) reject("there is no node {}; see `kubectl get nodes`", quote(name));
    is_ours = node.spec()->managed && !is_vendors(*node.spec());
    if (is_ours) must_end = sharing_pods(node);
  }
  if (!is_ours) must_end = pods_to_be_unknown(snapshot, name);
  const char* heir = is_ours ? "the vendor's plugin" : "cellshare";
  if (must_end.empty())
    return {ok(fmt::format("{} can go to {} with its pods running", name, heir))};
  return {failed(fmt::format("before {} {}, these must end: {}", heir,
                             is_ours ? "returns to " + name : "can place pods on " + name,
                             fmt::join(must_end, ", ")),
                 "cordon the node, and let them finish or delete them")};
}

}  // namespace cellshare::checks
