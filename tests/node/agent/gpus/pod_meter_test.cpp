#include "node/agent/gpus/pod_meter.hpp"

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "tests/support.hpp"

namespace cellshare::agent {
namespace {

// One pod with half of the first of two GPUs.
struct MeteredNode {
  std::vector<GpuDevice> devices{{0, "GPU-0", "T4", 16 * kGiB}, {1, "GPU-1", "T4", 16 * kGiB}};
  std::vector<GpuSample> gpus{{devices[0], {.utilization = 0}}, {devices[1], {.utilization = 0}}};
  std::vector<NodePod> pods{{.uid = "u1",
                             .space = "ml",
                             .name = "p",
                             .allocation = Allocation{.gpus = {{0, 500, 8 * kGiB}}},
                             .running = true}};
  PodMeter meter{"n1"};
  PodMeter::Time now;

  MeteredNode() { use(0, 0); }

  ContainerUse& use(int gpu, std::optional<double> utilization) {
    return gpus[gpu].containers[{"ml", "p", "main"}] = {utilization, kGiB};
  }

  void pass(int samples, int seconds_apart = 5) {
    for (int sample = 0; sample < samples; ++sample) {
      now += std::chrono::seconds(seconds_apart);
      meter.record(pods, gpus, now, 1000);
    }
  }

  // -1 if there is no such series.
  doctest::Approx figure(std::string_view name, std::string_view uid = "u1") const {
    const std::string page = meter.metrics(now);
    for (const std::string_view line : lines(page)) {
      if (line.starts_with(fmt::format("cellshare_agent_pod_gpu_{}{{", name)) &&
          line.find(fmt::format("uid=\"{}\"", uid)) != std::string_view::npos)
        return doctest::Approx(parse_real(tokens(line).back()).value());
    }
    return doctest::Approx(-1);
  }
};

}  // namespace

TEST_CASE_FIXTURE(MeteredNode, "a pod's seconds add up, and stay for a while after it ends") {
  use(0, 0.2);
  pass(3);
  use(0, 0.9);
  pass(1);
  use(0, std::nullopt);
  pass(1);
  pods.clear();
  pass(60);
  CHECK(figure("booked_seconds_total") == 10);
  CHECK(figure("measured_seconds_total") == 7.5);
  CHECK(figure("used_seconds_total") == 6.5);
  CHECK(figure("peak_utilization") == 0.9);
  CHECK(figure("peak_memory_bytes") == kGiB);
  pass(1);
  CHECK(figure("booked_seconds_total") == -1);
}

TEST_CASE_FIXTURE(MeteredNode, "a peak is forgotten within ten minutes") {
  use(0, 0.9);
  pass(1);
  use(0, 0.1);
  pass(120);
  CHECK(figure("peak_utilization") == 0.1);
}

TEST_CASE_FIXTURE(MeteredNode, "memory and MIG instances count as their part of the card") {
  devices[1].mig_instances = {{"MIG-a", "1g.4gb", 4 * kGiB}};
  pods[0].allocation->gpus = {{0, 100, 12 * kGiB}, {1, 1000, 4 * kGiB, "MIG-a"}};
  pass(3);
  CHECK(figure("booked_seconds_total") == 10);
  CHECK(figure("measured_seconds_total") == 0);
  CHECK(figure("used_seconds_total") == -1);
  CHECK(figure("idle_seconds") == 0);
}

TEST_CASE_FIXTURE(MeteredNode, "idleness counts on beside a busy neighbour") {
  gpus[0].containers[{"ml", "other", "main"}] = {0.7, kGiB};
  gpus[0].use = {.utilization = 0.8, .processes = {{7, 0.7}}};
  pass(6);
  CHECK(figure("idle_seconds") == 20);
}

TEST_CASE_FIXTURE(MeteredNode, "any doubt ends a pod's idleness") {
  pass(6);
  REQUIRE(figure("idle_seconds") == 20);
  int gap = 5;
  SUBCASE("a little use") {
    use(0, 0.01);
  }
  SUBCASE("use of a GPU that it did not book") {
    use(1, 0.5);
  }
  SUBCASE("its memory changes") {
    use(0, 0).memory_bytes = 2 * kGiB;
  }
  SUBCASE("no figure") {
    use(0, std::nullopt);
  }
  SUBCASE("no figure for one container") {
    gpus[0].containers[{"ml", "p", "side"}] = {};
  }
  SUBCASE("no figure for one GPU") {
    pods[0].allocation->gpus.push_back({1, 500});
  }
  SUBCASE("the GPU is busy, and no process is listed") {
    gpus[0].use.utilization = 0.4;
  }
  SUBCASE("a process of no pod is busy") {
    gpus[0].use.processes = {{7, 0.4}};
  }
  SUBCASE("the GPU has failed") {
    devices[0].healthy = false;
  }
  SUBCASE("it is not running") {
    pods[0].running = false;
  }
  SUBCASE("a container has restarted") {
    pods[0].containers = {{"c2", "main"}};
  }
  SUBCASE("samples were missed") {
    gap = 31;
  }
  SUBCASE("another pod has its name") {
    pods[0].uid = "u2";
  }
  pass(1, gap);
  CHECK(figure("idle_seconds") == 0);
  CHECK(figure("idle_seconds", pods[0].uid) == 0);
}

TEST_CASE_FIXTURE(MeteredNode, "no pod is called idle once the samples stop") {
  pass(6);
  now += std::chrono::seconds(5);
  CHECK(figure("idle_seconds") == 20);
  now += std::chrono::seconds(10);
  CHECK(figure("idle_seconds") == 0);
}

}  // namespace cellshare::agent
