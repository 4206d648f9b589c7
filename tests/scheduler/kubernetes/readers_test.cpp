#include <fmt/core.h>

#include "scheduler/kubernetes/node_reader.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"
#include "scheduler/kubernetes/resources_reader.hpp"
#include "scheduler/server/admission/admission.hpp"
#include "tests/support.hpp"

namespace cellshare::testing {
namespace {

constexpr const char* kTwoT4 = R"({"version":1,"gpus":[
    {"index":0,"uuid":"GPU-a","model":"T4","memoryBytes":100},
    {"index":1,"uuid":"GPU-b","model":"T4","memoryBytes":100}]})";
constexpr const char* kFourA100 = R"(
cellTypes:
  BOX: {childCellType: A100, childCellNumber: 4, childCellPriority: 7, isNodeLevel: true}
cells: [{cellType: BOX, cellId: n}])";

NodeSpec node_with(const std::string& labels, const std::string& annotations,
                   const std::string& allocatable = "", const char* config = "cells: []") {
  JsonParser parser;
  return read_node(
      parser.parse(R"({"metadata":{"name":"n","labels":{)" + labels + R"(},"annotations":{)" +
                   annotations + R"(}},"status":{"allocatable":{)" + allocatable + "}}}"),
      read_config(config).config);
}

BoundPod bound_pod(const std::string& labels, const std::string& annotations) {
  JsonParser parser;
  return read_bound_pod(
      parser.parse(R"({"spec":{"nodeName":"n"},"metadata":{"uid":"u","labels":{)" + labels +
                   R"(},"annotations":{)" + annotations + "}}}"));
}

std::string entry(std::string_view key, std::string_view value) {
  return fmt::format(R"("sharedgpu/{}":{})", key, json_string(value));
}

}  // namespace

TEST_CASE("a node's GPUs have one owner") {
  const std::string vendor = R"("nvidia.com/gpu":"2")";
  CHECK(node_with("", entry("gpus", kTwoT4)).gpus.size() == 2);
  CHECK_FALSE(node_with("", entry("gpus", kTwoT4), vendor).managed);
  CHECK_FALSE(node_with(R"("nvidia.com/gpu.count":"2")", "").managed);
  for (const char* name : {"amd.com/cpx_nps4", "aliyun.com/gpu-mem", "nvidia.com/gpu.hami",
                           "volcano.sh/vgpu-number", "tencent.com/vcuda-core"}) {
    CHECK_CONTAINS(node_with("", entry("gpus", kTwoT4), fmt::format(R"("{}":"8")", name)).owner,
                   name);
  }
  for (const char* name :
       {"sharedgpu/slot", "rdma/hca", "nvidia.com/hostdev", "nvidia.com/sriov_gpu0",
        "gpu.intel.com/i915", "networking.gke.io.networks/gpu-net-1"}) {
    CHECK(node_with("", entry("gpus", kTwoT4), fmt::format(R"("{}":"8")", name)).managed);
  }
  CHECK_FALSE(
      node_with(R"("SharedGPU":"true")", entry("gpus", kTwoT4), R"("aliyun.com/gpu-mem":"8")")
          .managed);
  const NodeSpec claimed = node_with(R"("SharedGPU":"true")", entry("gpus", kTwoT4), vendor);
  CHECK(claimed.managed);
  CHECK_CONTAINS(claimed.warnings.at(0), "vendor's device plugin");
}

TEST_CASE("a plugin that the agent has seen coming owns the node, unless the node is claimed") {
  const std::string awaited =
      entry("gpus", replaced(kTwoT4, "]}", R"(],"rival":"pod kube-system/plugin"})"));
  CHECK_CONTAINS(node_with("", awaited).owner, "kube-system/plugin");
  CHECK(node_with(R"("SharedGPU":"true")", awaited).managed);
}

TEST_CASE("excludeGpus takes models and UUIDs, as people type them") {
  const auto left = [](const char* setting) {
    const std::string gpus =
        replaced(kTwoT4, R"(b","model":"T4)", R"(b","model":"NVIDIA DGX Display)");
    std::string uuids;
    for (const GpuSpec& gpu : node_with("", entry("gpus", gpus), "", setting).gpus)
      uuids += gpu.device.uuid;
    return uuids;
  };
  CHECK(left("cells: []") == "GPU-a");
  CHECK(left("scheduler: {excludeGpus: []}") == "GPU-aGPU-b");
  CHECK(left("scheduler: {excludeGpus: gpu-A}") == "GPU-b");
  CHECK(left("scheduler: {excludeGpus: [nvidia-dgx-*, '[T]4', 'T?']}") == "GPU-a");
  CHECK(left("scheduler: {excludeGpus: ['*']}").empty());
  CHECK_FALSE(read_config("scheduler: {excludeGpus: [{a: b}]}").ok());
}

TEST_CASE("GPUs are hidden from all containers but those that must see them") {
  const auto hides = [](const std::string& container, const std::string& metadata = "") {
    return hide_gpus(JsonParser().parse(R"({"metadata":{)" + metadata +
                                        R"(},"spec":{"containers":[{)" + container + "}]}}")) !=
           "[]";
  };
  CHECK(hides(R"("name":"plain")"));
  CHECK(hides(R"("env":[{"name":"NVIDIA_VISIBLE_DEVICES","value":"all"}])"));
  CHECK(hides("", R"("ownerReferences":[{"kind":"Job"}])"));
  CHECK_FALSE(hides("", R"("ownerReferences":[{"kind":"DaemonSet"}])"));
  CHECK_FALSE(hides(R"("securityContext":{"privileged":true})"));
  CHECK_FALSE(hides(R"("resources":{"limits":{"nvidia.com/a100":"1"}})"));
  CHECK_FALSE(hides(R"("resources":{"limits":{"aliyun.com/gpu-mem":"4"}})"));
  CHECK_FALSE(hides(R"("resources":{"limits":{"nvidia.com/mig-1g.5gb":"1"}})"));
  CHECK_FALSE(
      hides(R"("env":[{"name":"NVIDIA_VISIBLE_DEVICES","valueFrom":{"configMapKeyRef":{}}}])"));
}

TEST_CASE("only a pod that loses nothing by it is evicted for a driver upgrade") {
  const auto replaceable = [](const char* kind, const char* volume) {
    return read_bound_pod(
               JsonParser().parse(fmt::format(
                   R"({{"metadata":{{"labels":{{{},{}}},"annotations":{{{}}},"ownerReferences":[{{"kind":"{}","controller":true}}]}},
             "spec":{{"nodeName":"n","volumes":[{}]}}}})",
                   entry("gpu_request", "0.5"), entry("gpu_limit", "1"), entry("gpu_uuid", "GPU-a"),
                   kind, volume)))
        .event.booking.replaceable;
  };
  CHECK(replaceable("Job", R"({"emptyDir":{"medium":"Memory"}})"));
  CHECK_FALSE(replaceable("Job", R"({"emptyDir":{}})"));
  CHECK_FALSE(replaceable("DaemonSet", ""));
}

TEST_CASE("a bound pod with no readable request or GPUs asked for none") {
  JsonParser parser;
  const JsonView pod = parser.parse(R"({"metadata":{"labels":{"sharedgpu/gpu_request":"x"}}})");
  CHECK(!request_behind(pod, {}).wants_gpus());
}

TEST_CASE("admission refuses what is not a pod") {
  JsonParser parser;
  const JsonView number = parser.parse("4");
  CHECK_THROWS_AS(hide_gpus(number), InputError);
  CHECK_THROWS_AS(prepare_gpu_pod(number, {}), InputError);
}

TEST_CASE("hardware wins over the file, with a warning that names both") {
  const NodeSpec spec = node_with("", entry("gpus", kTwoT4), "", kFourA100);
  CHECK(spec.gpus.size() == 2);
  CHECK_CONTAINS(spec.warnings.at(0), "4 GPUs and the node reports 2");
  CHECK_CONTAINS(spec.warnings.at(1), "A100");
  CHECK_CONTAINS(spec.warnings.at(1), "T4");
  const NodeSpec filed = node_with("", "", "", kFourA100);
  CHECK(filed.gpus.size() == 4);
  CHECK(filed.gpus[3].model_priority == 7);
  CHECK(filed.warnings.empty());
}

TEST_CASE("a bad matrix costs the link scores, and a bad inventory the node") {
  for (const char* matrix : {"[[-1,20],[20]]", "[[-1]]", "soon"}) {
    const NodeSpec spec = node_with("", entry("gpus", kTwoT4) + ',' + entry("topology", matrix));
    CHECK(spec.links.at(0, 1) == 10);
    CHECK_CONTAINS(spec.warnings.at(0), "link scores are ignored");
  }
  CHECK(node_with("", entry("gpus", "{"), "", kFourA100).inventory_broken);
}

TEST_CASE("KubeShare's results give each GPU its part of the total memory") {
  const BoundPod pod = bound_pod(entry("gpu_request", "2.0") + ',' + entry("gpu_limit", "2.0"),
                                 entry("gpu_uuid", "GPU-a,GPU-b,") + ',' + entry("gpu_mem", "200") +
                                     ',' + entry("gpu_model", "T4,T4,"));
  const auto& grants = pod.event.booking.gpus;
  CHECK(std::vector<GpuGrant>(grants.begin(), grants.end()) ==
        std::vector<GpuGrant>{{-1, 1000, 100, "GPU-a"}, {-1, 1000, 100, "GPU-b"}});
}

TEST_CASE("a record counts only on its own pod and node") {
  const auto with_record = [](const char* uid, const char* node) {
    const Allocation allocation{.pod_uid = uid, .node = node, .gpus = {{0, 500, 50, "GPU-a"}}};
    return bound_pod(
        entry("gpu_request", "0.5"),
        entry("allocation", write_allocation(allocation)) + ',' + entry("gpu_uuid", "GPU-a"));
  };
  CHECK(with_record("u", "n").event.booking.gpus.size() == 1);
  CHECK(with_record("other", "n").event.booking.gpus.empty());
  CHECK(with_record("u", "other").event.booking.gpus.empty());
  const std::string future = entry("allocation", R"({"version":9})");
  CHECK(bound_pod("", future + ',' + entry("gpu_uuid", "GPU-a")).event.booking.unreadable);
  CHECK_FALSE(bound_pod("", future).event.booking.unreadable);
}

TEST_CASE("a pod's CPU is counted as kube-scheduler counts it") {
  const auto cpu = [](const char* init) {
    JsonParser parser;
    return pod_resources(parser.parse(fmt::format(
                             R"({{"overhead":{{"cpu":"100m"}},"initContainers":[
        {{"restartPolicy":"Always","resources":{{"requests":{{"cpu":"1"}}}}}},
        {{"resources":{{"requests":{{"cpu":"{}"}}}}}}],
        "containers":[{{"resources":{{"requests":{{"cpu":"2"}}}}}},{{}}]}})",
                             init)))
        .cpu_milli;
  };
  CHECK(cpu("500m") == 3100);
  CHECK(cpu("8") == 9100);
}

}  // namespace cellshare::testing
