#include "scheduler/sim/replay.hpp"

#include "scheduler/sim/report.hpp"
#include "tests/support.hpp"

namespace cellshare::sim {
namespace {

Comparison replayed(const std::string& policy, const std::string& node_rows,
                    const std::string& pod_rows, Times times = Times::kIgnored) {
  Comparison run{
      read_nodes("sn,cpu_milli,memory_mib,gpu,model,gpu_memory_mib\n" + node_rows, "nodes"),
      read_pods("name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time,gpu_spec,"
                "gpu_memory_mib\n" +
                    pod_rows,
                "pods", times),
      times};
  run.outcomes.push_back(
      replay(policy, {}, run.nodes, run.pods, run.pods, times, [](std::size_t) {}));
  return run;
}

std::string placed_by(const std::string& policy, const std::string& node_rows,
                      const std::string& pod_rows) {
  const Comparison run = replayed(policy, node_rows, pod_rows);
  return replaced(write_placements(run, run.outcomes.front()), "\n", " ");
}

TEST_CASE("every policy places a pod on the only node that takes it, and drops the rest") {
  for (const std::string& policy : policy_names()) {
    CAPTURE(policy);
    CHECK(placed_by(policy, "t4,4000,100,1,T4\nv100,4000,100,2,V100,16000\ncpu,9000,100,0,",
                    "cpu-only,8000,1,0,0\n"
                    "gpu-memory-too-large,1,1,1,100,,,,16001\n"
                    "model,1000,10,1,600,,,t-4\n"
                    "pair,1000,10,2,1000\n"
                    "share,1,1,1,401\n"
                    "cpu,3001,1,1,100\n"
                    "memory,1,91,1,100\n"
                    "exact,3000,90,1,400\n") ==
          "pod,node,gpus cpu-only,cpu, gpu-memory-too-large,, model,t4,0 pair,v100,0|1 share,, "
          "cpu,, memory,, exact,t4,0 ");
  }
}

TEST_CASE("best fit takes the tightest node, and FGD keeps CPU for the pods to come") {
  const std::string nodes = "tight,8000,100,2,T4\nroomy,64000,100,2,T4";
  const std::string pods = "hog,8000,1,1,1000\na,4000,1,1,1000\nb,4000,1,1,1000\nc,4000,1,1,1000";
  CHECK(placed_by("best-fit", nodes, pods) == "pod,node,gpus hog,tight,0 a,roomy,0 b,roomy,1 c,, ");
  CHECK(placed_by("fgd", nodes, pods) ==
        "pod,node,gpus hog,roomy,0 a,roomy,1 b,tight,0 c,tight,1 ");
}

TEST_CASE("FGD leaves a remainder that the mix can use") {
  const std::string pods = "a,1,1,1,500\nb,1,1,1,300\nc,1,1,1,500\nd,1,1,1,700";
  CHECK_CONTAINS(placed_by("fgd", "n,9,9,2,T4", pods), "a,n,0 b,n,1 c,n,0 d,n,1");
  CHECK_CONTAINS(placed_by("best-fit", "n,9,9,2,T4", pods), "a,n,0 b,n,0 c,n,1 d,,");
}

TEST_CASE("the figure is the allocation when arrivals reach the capacity") {
  const std::string pods = "a,1,1,1,600\nb,1,1,1,500\nc,1,1,1,300";
  CHECK_CONTAINS(write_json(replayed("binpack", "n,9,9,1,T4", pods)),
                 R"("dropped":1,"allocatedPercentAtFullLoad":60.0,"allocatedPercent":90.0})");
  CHECK_CONTAINS(write_json(replayed("binpack", "n,9,9,2,T4", pods)),
                 R"("allocatedPercentAtFullLoad":null)");
}

TEST_CASE("a pod waits for room, and then runs for its own duration") {
  for (const std::string& policy : policy_names()) {
    CAPTURE(policy);
    const Comparison run = replayed(policy, "n,9,9,1,T4",
                                    "first,1,1,1,1000,0,100\n"
                                    "too-large,1,1,2,1000,5,6\n"
                                    "second,1,1,1,1000,10,60\n"  // runs from 100 to 150
                                    "third,1,1,1,1000,20,30\n"   // from 150 to 160
                                    "stays,1,1,1,1000,160,\n"
                                    "shut-out,1,1,1,1,500,501\n",
                                    Times::kUsed);
    CHECK_CONTAINS(write_json(run),
                   R"("placed":4,"neverPlaced":2,"peakAllocatedPercent":100.0,"waited":2,)"
                   R"("meanWaitSeconds":55.0,"medianWaitSeconds":0,"p95WaitSeconds":130,)"
                   R"("maxWaitSeconds":130,)");
  }
}

TEST_CASE("pods that end together make room for the oldest waiting pod") {
  const Comparison run =
      replayed("binpack", "n,9,9,1,T4",
               "a,1,1,1,500,0,10\nb,1,1,1,500,0,10\nlarge,1,1,1,1000,1,6\nsmall,1,1,1,500,2,102",
               Times::kUsed);
  CHECK(write_placements(run, run.outcomes.front()) ==
        "pod,node,gpus,start\na,n,0,0\nb,n,0,0\nlarge,n,0,10\nsmall,n,0,15\n");
}

TEST_CASE("the server's policies wait behind its reservations, and the baselines don't") {
  const auto starts = [](const std::string& policy) {
    const Comparison run = replayed(policy, "n,9,9,1,T4",
                                    "a,1,1,1,500,0,200\nlarge,1,1,1,1000,1,11\nsmall,1,1,1,500,100,"
                                    "1100\nnever,1,1,2,1000,101,102",
                                    Times::kUsed);
    return replaced(write_placements(run, run.outcomes.front()), "\n", " ");
  };
  CHECK_CONTAINS(starts("fragmentation"), "large,n,0,200 small,n,0,210 never,,, ");
  CHECK_CONTAINS(starts("best-fit"), "large,n,0,1100 small,n,0,100 never,,, ");
}

TEST_CASE("a pod may take parts of several GPUs") {
  for (const std::string& policy : policy_names()) {
    CAPTURE(policy);
    CHECK(placed_by(policy, "n,9,9,2,T4", "a,1,1,2,500\nb,1,1,2,500\nc,1,1,2,100") ==
          "pod,node,gpus a,n,0|1 b,n,0|1 c,, ");
  }
}

}  // namespace
}  // namespace cellshare::sim
