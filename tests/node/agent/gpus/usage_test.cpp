#include "base/text.hpp"
#include "node/agent/gpus/cgroup.hpp"
#include "node/agent/gpus/usage_monitor.hpp"
#include "tests/node/agent/gpus/stand_in.hpp"

namespace cellshare::agent {
namespace {

struct BusyNode : StandIn {
  Gpus gpus{paths};
  UsageMonitor monitor{gpus, paths, "n1"};
  std::vector<NodePod> pods;
  std::vector<DeviceHolder> holders;

  // Its container "main" runs the processes pid and pid + 1.
  void add_pod(const std::string& name, int pid, std::vector<GpuGrant> grants) {
    NodePod& pod =
        pods.emplace_back(NodePod{fmt::format("{:036}", pid), "ml", name, {{"c0ffee", "main"}}});
    if (!grants.empty()) pod.allocation = Allocation{pod.uid, "n1", 800, std::move(grants)};
    for (const int each : {pid, pid + 1}) {
      put(fmt::format("proc/{}/cgroup", each), fmt::format("0::/kubepods/pod{}/c0ffee\n", pod.uid));
    }
  }

  void run(int index, int pid, int percent, int bytes, const char* kind = "compute") {
    gpu(index)["processes"].push_back(
        {{"pid", pid}, {"utilization", percent}, {"memoryBytes", bytes}, {"kind", kind}});
  }

  void sample() { monitor.sample(gpus.discover(), pods, holders); }

  // The sum over the series whose labels hold the text, or -1 if there is none.
  doctest::Approx total(const std::string& name, const std::string& labels) const {
    std::optional<double> sum;
    const std::string page = monitor.metrics();
    for (const std::string_view line : lines(page)) {
      if (!line.starts_with("cellshare_agent_" + name + "{") ||
          line.find(labels) == std::string_view::npos)
        continue;
      sum = sum.value_or(0) + parse_real(tokens(line).back()).value();
    }
    return doctest::Approx(sum.value_or(-1));
  }
  doctest::Approx of_pod(const std::string& name, const std::string& pod) const {
    return total("pod_gpu_" + name, fmt::format("pod=\"{}\"", pod));
  }
};

}  // namespace

TEST_CASE("a cgroup names its pod and container, with every driver and runtime") {
  const std::string uid = "0f3c2b1a-1111-2222-3333-444455556666";
  for (const char* form : {
           "0::/kubepods/burstable/pod{0}/ab12",
           "0::/kubepods/pod{0}/crio-ab12",
           "12:rdma:/\n11:cpu,cpuacct:/kubepods/besteffort/pod{0}/ab12\n0::/",
           "0::/kubepods.slice/kubepods-pod{1}.slice/cri-containerd-ab12.scope",
           "0::/../../kubepods-burstable-pod{1}.slice/crio-ab12.scope/container",
           "0::/kubelet.slice/kubelet-kubepods-pod{1}.slice/docker-ab12.scope",
           "3:memory:/system.slice/containerd.service/kubepods-pod{1}.slice:cri-containerd:ab12",
           "0::/kubepods/pod{0}/ab12/podaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa/cd34",
       }) {
    const std::string text = fmt::format(fmt::runtime(form), uid, replaced(uid, "-", "_"));
    CAPTURE(text);
    CHECK(cgroup_owner(text) == CgroupOwner{uid, "ab12"});
  }
  CHECK_FALSE(cgroup_owner("0::/system.slice/podman.service"));
  CHECK_FALSE(cgroup_owner(""));
}

TEST_CASE_FIXTURE(BusyNode, "pods on one GPU each show their own use, until they end") {
  add_pod("busy", 10, {{0, 500, 4096, "GPU-0"}});
  add_pod("light", 20, {{1, 300, 0, "GPU-0"}});  // the UUID outranks the index
  add_pod("idle", 30, {{0, 100}});
  run(0, 10, 30, 100);
  run(0, 11, 20, 200, "compute+graphics");
  run(0, 20, 5, 40, "graphics");
  run(0, 99, 10, 1000);
  put("proc/99/cgroup", "0::/system.slice/xorg.service\n");
  install_nvidia(2);
  sample();
  CHECK(total("gpu_utilization", R"(model="Tesla T4",node="n1",gpu="0",uuid="GPU-0")") == 0.65);
  CHECK(total("gpu_memory_used_bytes", "GPU-0") == 1340);
  CHECK(total("pod_gpu_utilization",
              R"(namespace="ml",pod="busy",container="main",node="n1",gpu="0")") == 0.5);
  CHECK(of_pod("memory_used_bytes", "busy") == 300);
  CHECK(of_pod("request", "busy") == 0.5);
  CHECK(of_pod("limit", "busy") == 0.8);
  CHECK(of_pod("memory_request_bytes", "busy") == 4096);
  CHECK(of_pod("utilization", "light") == 0.05);
  CHECK(of_pod("memory_used_bytes", "light") == 40);
  CHECK(of_pod("utilization", "idle") == 0);
  CHECK(total("pod_gpu_request", "GPU-1") == -1);

  pods.erase(pods.begin());
  sample();
  CHECK(monitor.metrics().find("busy\",container") == std::string::npos);
  CHECK(of_pod("request", "busy") == -1);
}

TEST_CASE_FIXTURE(BusyNode, "a process that only encodes video shows some use") {
  add_pod("video", 10, {{0, 500}});
  run(0, 10, 0, 100);
  gpu(0)["processes"][0]["encoder"] = 80;
  install_nvidia(1);
  sample();
  CHECK(of_pod("utilization", "video") == 0.01);
}

TEST_CASE_FIXTURE(BusyNode, "containers with demands of their own show only on their own GPUs") {
  add_pod("split", 10, {{0, 500, 300}, {1, 700, 400}});
  pods[0].specs = {{"sidecar"}, {"setup", true}, {"main"}, {"cache"}, {"plain"}};
  pods[0].allocation->containers = {{"sidecar", 200, {{0, 100, 100}}},
                                    {"setup", 700, {{1, 700, 400}}},
                                    {"main", 500, {{0, 400, 200}, {1, 400, 200}}},
                                    {"cache", 100, {{1, 100, 50}}}};
  holders = {{"ml", "split", "plain", "sharedgpu/slot", "slot-0"}};
  run(1, 10, 30, 100);
  install_nvidia(2);
  sample();
  const auto of_container = [&](const std::string& name, const char* container, int gpu) {
    return total(name, fmt::format(R"(container="{}",node="n1",gpu="{}")", container, gpu));
  };
  CHECK(of_container("pod_gpu_utilization", "main", 1) == 0.3);
  CHECK(of_container("pod_gpu_utilization", "main", 0) == 0);
  CHECK(of_container("pod_gpu_utilization", "sidecar", 0) == 0);
  CHECK(of_container("pod_gpu_utilization", "sidecar", 1) == -1);
  CHECK(of_container("pod_gpu_utilization", "setup", 1) == -1);
  CHECK(of_container("pod_gpu_utilization", "plain", 0) == -1);
  CHECK(of_container("container_gpu_request", "setup", 1) == 0.7);
  CHECK(of_container("container_gpu_limit", "sidecar", 0) == 0.2);
  CHECK(of_container("container_gpu_memory_request_bytes", "cache", 1) == 50);
  CHECK(of_container("container_gpu_request", "cache", 0) == -1);

  CHECK(total("pod_gpu_request", R"(pod="split",node="n1",gpu="0")") == 0.5);
  CHECK(total("pod_gpu_memory_request_bytes", "GPU-1") == 400);
  CHECK(total("pod_gpu_limit", "GPU-0") == 0.7);  // the sidecar and main together
  CHECK(total("pod_gpu_limit", "GPU-1") == 0.7);  // setup alone is more than main and cache
  pods[0].allocation->containers[2].limit = kWholeGpu;
  sample();
  CHECK(total("pod_gpu_limit", "GPU-0") == 1);
}

TEST_CASE_FIXTURE(BusyNode, "a pod is not called idle while a process cannot be looked up") {
  add_pod("busy", 10, {{0, 500}});
  run(0, 4242, 90, 1000);
  install_nvidia(1);
  sample();
  CHECK(of_pod("request", "busy") == 0.5);
  CHECK(of_pod("utilization", "busy") == -1);
  CHECK(of_pod("memory_used_bytes", "busy") == -1);
}

TEST_CASE_FIXTURE(BusyNode, "hundreds of processes are all counted") {
  add_pod("last", 300, {{0, 100}});
  for (int pid = 1; pid <= 301; ++pid) run(0, pid, 1, 7);
  install_nvidia(1);
  sample();
  CHECK(of_pod("memory_used_bytes", "last") == 14);
  CHECK(of_pod("utilization", "last") == 0.02);
}

TEST_CASE_FIXTURE(BusyNode, "holders of NVIDIA's own resources are attributed") {
  add_pod("whole", 10, {});
  add_pod("sliced", 20, {});
  add_pod("network", 30, {});
  add_pod("mig", 40, {});
  holders = {{"ml", "whole", "main", "nvidia.com/gpu", "GPU-0"},
             {"ml", "sliced", "main", "nvidia.com/gpu", "nvidia1/vgpu3"},
             {"ml", "finished", "main", "nvidia.com/gpu", "GPU-1::2"},
             {"ml", "network", "main", "example.com/nic", "0"},
             {"ml", "mig", "main", "nvidia.com/mig-1g.6gb", "MIG-a"}};
  gpu(2)["mig"][0]["uuid"] = "MIG-a";
  run(0, 10, 70, 100);
  run(2, 40, 50, 60);
  install_nvidia(3);
  sample();
  CHECK(of_pod("utilization", "whole") == 0.7);
  CHECK(of_pod("utilization", "sliced") == 0);
  CHECK(of_pod("utilization", "finished") == -1);
  CHECK(of_pod("utilization", "network") == -1);
  CHECK(of_pod("utilization", "mig") == -1);
  CHECK(of_pod("memory_used_bytes", "mig") == 60);
}

TEST_CASE_FIXTURE(BusyNode, "on AMD, a pod has a GPU's utilization only if it is alone there") {
  for (const int index : {0, 1}) {
    add_amd(index, index + 1);
    put(amd_board(index) + "/gpu_busy_percent", "64\n");
  }
  add_pod("sharing", 10, {{0, 500}});
  add_pod("idle", 20, {{0, 500}});
  add_pod("whole", 30, {});
  holders = {{"ml", "whole", "main", "amd.com/gpu", "0000:11:00.0"}};
  put("sys/class/kfd/kfd/proc/10/vram_1000", "500\n");
  put("sys/class/kfd/kfd/proc/10/vram_1001", "0\n");
  put("sys/class/kfd/kfd/proc/30/vram_1001", "900\n");
  sample();
  CHECK(total("gpu_utilization", "gpu=\"0\"") == 0.64);
  CHECK(of_pod("memory_used_bytes", "sharing") == 500);
  CHECK(of_pod("utilization", "sharing") == -1);
  CHECK(of_pod("utilization", "idle") == 0);
  CHECK(of_pod("utilization", "whole") == 0.64);
  put("sys/class/kfd/kfd/proc/99/vram_1001", "1\n");
  sample();
  CHECK(of_pod("utilization", "whole") == -1);
}

TEST_CASE_FIXTURE(BusyNode, "the job mapping follows the pods, and replaces files whole") {
  add_pod("b", 10, {{0, 1000}, {1, 1000}});
  add_pod("a", 20, {{0, 0}});
  install_nvidia(2);
  put("jobs/7", "ml/earlier\n");
  write_job_mapping(root / "jobs", gpus.discover(), pods);
  CHECK(read_file(root / "jobs/1", 1) == "ml/b\n");
  CHECK_FALSE(std::filesystem::exists(root / "jobs/7"));

  std::filesystem::create_hard_link(root / "jobs/0", root / "held-open");
  write_job_mapping(root / "jobs", gpus.discover(), pods);
  CHECK(std::filesystem::equivalent(root / "jobs/0", root / "held-open"));
  pods.erase(pods.begin());
  write_job_mapping(root / "jobs", gpus.discover(), pods);
  CHECK(read_file(root / "held-open", 1) == "ml/a\nml/b\n");
  CHECK(read_file(root / "jobs/0", 1) == "ml/a\n");
  CHECK_FALSE(std::filesystem::exists(root / "jobs/1"));
  CHECK_CONTAINS(testing::rejection([&] { write_job_mapping(root / "jobs/0", {}, {}); }),
                 "cannot write the job mapping");
}

}  // namespace cellshare::agent
