#include "node/agent/gpus/memory_guard.hpp"

#include "tests/node/agent/gpus/stand_in.hpp"

namespace cellshare::agent {
namespace {

using std::chrono::seconds;

// One GPU of 16 GiB. Amounts are in MiB, and pod n runs the process n.
struct Guarded : StandIn {
  MemoryGuard guard{paths.proc, seconds(30), seconds(5)};
  Hardware hardware{.gpus = {{{.uuid = "GPU-0", .memory_bytes = 16 * kGiB}}}};
  std::vector<NodePod> pods;
  GpuUse use{.memory_bytes = 0, .memory_by_process = true};
  MemoryGuard::Time now{seconds(1000)};
  std::string told;

  void add(const std::string& name, std::int64_t booked, std::int64_t used) {
    const int pid = static_cast<int>(pods.size());
    NodePod& pod = pods.emplace_back(NodePod{fmt::format("{:036}", pid), "ml", name});
    pod.allocation = Allocation{.gpus = {{.memory_bytes = booked * kMiB, .uuid = "GPU-0"}}};
    put(fmt::format("proc/{}/cgroup", pid), fmt::format("0::/kubepods/pod{}/c0ffee\n", pod.uid));
    use.processes.push_back({.pid = pid, .memory_bytes = 0});
    hold(pid, used);
  }

  void hold(int pid, std::int64_t used) {
    *use.memory_bytes += used * kMiB - *std::exchange(use.processes[pid].memory_bytes, used * kMiB);
  }

  // The first pod to be evicted in so many samples.
  std::string evicted_in(int samples) {
    for (int each = 0; each < samples; ++each) {
      now += seconds(5);
      for (const Excess& excess : guard.judge(hardware, {use}, pods, now)) {
        if (excess.evict) return excess.pod->name;
        told += excess.pod->name;
      }
    }
    return "";
  }
};

}  // namespace

TEST_CASE_FIXTURE(Guarded, "a greedy pod is told at once, and evicted after 30 s") {
  add("greedy", 8192, 12000);
  add("neighbour", 8192, 1000);
  CHECK(evicted_in(6).empty());
  CHECK(told == "greedy");
  CHECK(evicted_in(1) == "greedy");
}

TEST_CASE_FIXTURE(Guarded, "no pod is evicted unless every condition holds") {
  add("greedy", 8192, 12000);
  add("neighbour", 8192, 1000);
  SUBCASE("within a tenth") {
    hold(0, 9000);
  }
  SUBCASE("within 512 MiB") {
    pods[0].allocation->gpus[0].memory_bytes = kGiB;
    pods[1].allocation->gpus[0].memory_bytes = 15 * kGiB;
    hold(0, 1536);
  }
  SUBCASE("the neighbour can have its booking") {
    pods[1].allocation->gpus[0].memory_bytes = 4 * kGiB;
  }
  SUBCASE("the neighbour is leaving") {
    pods[1].terminating = true;
  }
  SUBCASE("the neighbour is on another GPU") {
    pods[1].allocation->gpus[0].uuid = "GPU-1";
  }
  SUBCASE("the memory is a stranger's") {
    pods[0].allocation.reset();
  }
  SUBCASE("the driver does not split the figure") {
    use.memory_by_process = false;
  }
  SUBCASE("a process cannot be seen") {
    std::filesystem::remove_all(paths.proc / "1");
  }
  SUBCASE("the processes add up to too much") {
    use.memory_bytes = 12000 * kMiB;
  }
  SUBCASE("the GPU has failed") {
    hardware.gpus[0].device.healthy = false;
  }
  CHECK(evicted_in(100).empty());
}

TEST_CASE_FIXTURE(Guarded, "the 30 s begin again after a dip, and after a gap") {
  add("greedy", 8192, 12000);
  add("neighbour", 8192, 1000);
  CHECK(evicted_in(5).empty());
  SUBCASE("a dip") {
    hold(0, 8000);
    CHECK(evicted_in(1).empty());
    hold(0, 12000);
  }
  SUBCASE("a gap") {
    now += seconds(60);
  }
  CHECK(evicted_in(6).empty());
  CHECK(evicted_in(1) == "greedy");
  CHECK(told == "greedy");
}

TEST_CASE_FIXTURE(Guarded,
                  "a pod that has long been a little over does not pay for another's spike") {
  add("steady", 2048, 2700);
  add("spiking", 2048, 0);
  add("neighbour", 8192, 0);
  CHECK(evicted_in(100).empty());
  hold(1, 10000);
  CHECK(evicted_in(6).empty());
  CHECK(evicted_in(1) == "spiking");
}

TEST_CASE_FIXTURE(Guarded, "the pod that is furthest over goes, and its memory is counted on") {
  add("over", 2048, 4000);
  add("far over", 2048, 9000);
  add("neighbour", 8192, 0);
  CHECK(evicted_in(7) == "far over");
  pods[1].terminating = true;
  CHECK(evicted_in(100).empty());
}

}  // namespace cellshare::agent
