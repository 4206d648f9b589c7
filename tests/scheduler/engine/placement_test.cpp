#include "tests/scheduler/engine/bench.hpp"

namespace cellshare::testing {

constexpr const char* kOnePair = "[[-1,10,10,10],[10,-1,200,10],[10,200,-1,10],[10,10,10,-1]]";

TEST_CASE_FIXTURE(Bench, "ten tenths fill a GPU, in share and in memory") {
  add(gpu_node("n", 1));
  for (int i = 0; i < 10; ++i) CHECK(place(pod(std::to_string(i), "0.1")) == "n:0");
  CHECK(place(pod("eleventh", "0.1")) == "no_share");
}

TEST_CASE_FIXTURE(Bench, "halves do not add up") {
  add(gpu_node("n", 2));
  CHECK(place(pod("a", "0.6")) == "n:0");
  CHECK(place(pod("b", "0.6")) == "n:1");
  CHECK(place(pod("c", "0.5")) == "no_share");
}

TEST_CASE_FIXTURE(Bench, "each refusal has its own reason") {
  NodeSpec spec = gpu_node("n", 2, "Tesla T4");
  spec.gpus[1].device.healthy = false;
  add(spec);
  CHECK(place(pod("p", {{"gpu_request", "1"}, {"gpu_model", "A100"}})) == "no_such_model");
  CHECK(place(pod("p", "4")) == "too_few_gpus");
  CHECK(place(pod("p", "2")) == "unhealthy");
  CHECK(place(pod("p", {{"gpu_mem", "17Gi"}})) == "gpu_too_small");
  CHECK(place(pod("a", {{"gpu_mem", "10Gi"}, {"gpu_model", "a100|TESLA_t4"}})) == "n:0");
  CHECK(place(pod("p", {{"gpu_mem", "7Gi"}})) == "no_memory");
  CHECK(place(pod("p", "0.5")) == "no_memory");
}

TEST_CASE_FIXTURE(Bench, "a GPU of unknown size books share alone") {
  NodeSpec spec = gpu_node("n", 1);
  spec.gpus[0].device.memory_bytes = 0;
  add(spec);
  CHECK(place(pod("a", {{"gpu_request", "0.1"}, {"gpu_mem", "1Gi"}})) == "memory_unknown");
  CHECK(place(pod("b", "0.5")) == "n:0");
}

TEST_CASE_FIXTURE(Bench, "opportunistic pods pack and guaranteed pods take the faster model") {
  add(gpu_node("slow", 2, "T4", 10));
  add(gpu_node("fast", 2, "A100", 90));
  CHECK(bind(pod("a", "0.5"), "slow") == "slow:0");
  CHECK(place(pod("b", "0.5")) == "slow:0");
  CHECK(place(pod("c", {{"gpu_request", "0.3"}, {"priority", "50"}})) == "fast:0");
  CHECK(place(pod("d", {{"gpu_request", "0.3"}, {"priority", "50"}})) == "fast:1");
}

TEST_CASE_FIXTURE(Bench, "several GPUs come from the best-linked set of the cluster") {
  add(gpu_node("plain", 2));
  add(linked_node("linked", kOnePair));
  CHECK(place(pod("a", "2")) == "linked:1,2");
}

TEST_CASE_FIXTURE(Bench, "small pods leave a linked pair whole") {
  add(linked_node("n", kOnePair));
  CHECK(place(pod("a", "0.6")) == "n:0");
  CHECK(place(pod("b", "1")) == "n:3");
  CHECK(place(pod("c", "2")) == "n:1,2");
}

TEST_CASE_FIXTURE(Bench, "heat outranks packing, but use that bookings explain is not heat") {
  add(gpu_node("n", 2));
  CHECK(place(pod("a", "0.5")) == "n:0");
  now += std::chrono::minutes(5);
  measure("n", {{600}, {0}});
  CHECK(place(pod("b", "0.1")) == "n:0");
  now += std::chrono::minutes(5);
  measure("n", {{950}, {0}});
  CHECK(place(pod("c", "0.1")) == "n:1");
}

TEST_CASE_FIXTURE(Bench, "of two equal GPUs the cooler is taken") {
  add(gpu_node("n", 2));
  measure("n", {{150}, {50}});
  CHECK(place(pod("a", "0.5")) == "n:1");
}

TEST_CASE_FIXTURE(Bench, "a burst of guaranteed pods does not pile onto a GPU that looks idle") {
  add(gpu_node("n", 2));
  measure("n", {{0}, {150}});
  std::vector<std::string> places;
  for (const char* name : {"a", "b", "c", "d"}) {
    places.push_back(place(pod(name, {{"gpu_request", "0.2"}, {"priority", "1"}})));
    measure("n", {{0}, {150}});
  }
  CHECK(places == std::vector<std::string>{"n:0", "n:1", "n:0", "n:1"});
}

TEST_CASE_FIXTURE(Bench, "memory in foreign use is not offered once it passes the margin") {
  add(gpu_node("n", 1));
  measure("n", {{0, 10 * kGiB}});
  CHECK(place(pod("a", "0.5")) == "foreign_memory");
  measure("n", {{0, 400 * kMiB}});
  CHECK(due() == "a");
  CHECK(place(pod("a", "1")) == "n:0");
}

TEST_CASE_FIXTURE(Bench, "a pod that has just ended is not mistaken for foreign work") {
  add(gpu_node("n", 1));
  CHECK(place(pod("a", "1")) == "n:0");
  now += std::chrono::minutes(5);
  measure("n", {{1000, 15 * kGiB}});
  end("a");
  measure("n", {{1000, 15 * kGiB}});
  CHECK(node("n").gpus()[0].heat == 0);
  CHECK(place(pod("b", "1")) == "n:0");
}

}  // namespace cellshare::testing
