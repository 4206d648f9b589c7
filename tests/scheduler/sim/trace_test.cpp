#include "scheduler/sim/trace.hpp"

#include <algorithm>

#include "base/quantity.hpp"
#include "scheduler/sim/arrivals.hpp"
#include "scheduler/sim/random.hpp"
#include "tests/support.hpp"

namespace cellshare::sim {
namespace {

using testing::rejection;

const std::string kPodHeader = "name,cpu_milli,memory_mib,num_gpu,gpu_milli";

std::vector<TracePod> pods_in(std::string_view text, Times times = Times::kIgnored) {
  return read_pods(text, "pods.csv", times);
}

TEST_CASE("a pod list reads the same however a spreadsheet saved it") {
  for (const std::string_view text : {
           "name,cpu_milli,memory_mib,num_gpu,gpu_milli\na,4000,512,1,250",
           "\xEF\xBB\xBFname,cpu_milli,memory_mib,num_gpu,gpu_milli\r\na,4.00E+03,512,1,250\r\n",
           "sep=;\nGPU Milli;NAME;Num_GPU;memoryMib;cpu_milli\n250,00;a;1;512;4000,0\n;;;;\n",
           "Pods, week "
           "3\n\nname\tcpu_milli\tmemory_mib\tnum_gpu\tgpu_milli\n\na\t4000.0\t512\t1\t250",
           "name,note,cpu_milli,memory_mib,num_gpu,gpu_milli\r\"a\",\"x,\n\"\"y\"\"\", "
           "\"4000\",512,1,250,",
       }) {
    CAPTURE(text);
    const auto pods = pods_in(text);
    REQUIRE(pods.size() == 1);
    CHECK(pods[0].name == "a");
    CHECK(pods[0].request ==
          Request{.demands = {{.count = 1, .share = 250}}, .host = {4000, 512 * kMiB}});
  }
}

TEST_CASE("a trace past a limit is refused by that limit") {
  const auto refusal = [](const std::string& rows) {
    return rejection([&] { read_nodes("sn,cpu_milli,memory_mib,gpu,model\n" + rows, "nodes"); });
  };
  CHECK_CONTAINS(refusal(std::string(70'000, ',')), "line 2: the row is longer than the limit");
  CHECK_CONTAINS(refusal(std::string(1'100'000, '\n')), "the limit is 1100000 lines");
  std::string rows;
  for (int node = 0; node < 100'000; ++node) rows += fmt::format("n{},1,1,256,T4\n", node);
  CHECK_CONTAINS(refusal(rows), "line 978, column gpu: the limit is 250000 GPUs");
  CHECK_CONTAINS(refusal(rows + "more"), "line 100002: the limit is 100000 rows");
}

TEST_CASE("a bad pod is named by file, line and column") {
  const std::pair<const char*, const char*> cases[] = {
      {"b,four,1,1,500", "line 4, column cpu_milli: found \"four\"; write a whole number"},
      {"b,12.000,1,1,500", "line 4, column cpu_milli: found \"12.000\""},
      {"b,1,-1,1,500", "line 4, column memory_mib: found \"-1\""},
      {"b,1,1,1,0.5", "line 4, column gpu_milli: found \"0.5\""},
      {"b,1,1,1,1001",
       "line 4, column gpu_milli: found \"1001\"; write a whole number from 0 to 1000"},
      {"Total,1,1,1,500", "line 4, column name: this looks like a row of sums"},
      {"b,1,4Gi,1,500", "line 4, column memory_mib: found \"4Gi\""},
      {"b,1,1", "line 4, column num_gpu: found nothing"},
      {"b,12,000,1,1,500", "line 4: the row has 6 cells and the header 5"},
      {"\"b,1,1,1,500", "line 4: a quote is never closed"},
      {"a,1,1,1,500", "line 4, column name: \"a\" is also on line 2"},
  };
  for (const auto& bad : cases) {
    CHECK_CONTAINS(rejection([&] { pods_in(kPodHeader + "\na,1,1,1,500\n\n" + bad.first); }),
                   std::string("pods.csv, ") + bad.second);
  }
}

TEST_CASE("a file that is no trace says what it lacks") {
  CHECK_CONTAINS(rejection([] { pods_in(""); }), "found no header");
  CHECK_CONTAINS(rejection([] { pods_in(kPodHeader); }), "no pod below the header");
  CHECK_CONTAINS(rejection([] { pods_in(kPodHeader + ",name\na,1,1,1,1,b"); }), "name twice");
  CHECK_CONTAINS(rejection([] { pods_in("Title\n" + kPodHeader, Times::kUsed); }),
                 "line 2: the header lacks creation_time, deletion_time");
  CHECK_CONTAINS(rejection([] { read_nodes("sn,cpu_milli,memory_mib,gpu,model\nn,1,1,0,", "n"); }),
                 "no node has a GPU");
}

TEST_CASE("times are checked only where they are used") {
  const std::string text = kPodHeader + ",creation_time,deletion_time\na,1,1,1,500,9,3";
  CHECK(pods_in(text).size() == 1);
  CHECK_CONTAINS(rejection([&] { pods_in(text, Times::kUsed); }), "3 is before the creation at 9");
}

TEST_CASE("pods are written as they are read") {
  const std::string text = kPodHeader +
                           ",gpu_spec,gpu_memory_mib,creation_time,deletion_time\n"
                           "\"a,\"\"1\"\"\",10,20,1,300,V100|Tesla T4|V100,4096,5,\n"
                           "b,1,2,0,0,,,6,7\n";
  const auto pods = pods_in(text, Times::kUsed);
  CHECK(pods[0].request.models == std::vector<std::string>{"teslat4", "v100"});
  CHECK(write_pods(pods, Times::kUsed) == text);
  CHECK_CONTAINS(rejection([] { pods_in(kPodHeader + ",gpu_spec\na,1,1,1,500,\"T4,V100\""); }),
                 "line 2, column gpu_spec: join the models with |");
}

TEST_CASE("draws follow the engine that the standard fixes") {
  // The 10,000th value of a default mt19937_64 is 9981545732273789042.
  Random random(5489);
  for (int draw = 1; draw < 10'000; ++draw) random.below(2);
  CHECK(random.below(1'000'000) == 789'042);
}

TEST_CASE("arrivals are every pod once, then copies, up to the load") {
  const auto pods = pods_in(kPodHeader + "\na,1,1,1,500\nb,1,1,1,500\na-copy-1,1,1,1,500");
  const auto arrivals = draw_arrivals(pods, 10'001, 7);
  REQUIRE(arrivals.size() == 21);
  CHECK(std::ranges::is_permutation(std::span(arrivals).first(3), pods, {}, &TracePod::name,
                                    &TracePod::name));
  const std::string written = write_pods(arrivals, Times::kIgnored);
  CHECK(rejection([&] { pods_in(written); }) == "accepted");  // so no name repeats
  CHECK(written == write_pods(draw_arrivals(pods, 10'001, 7), Times::kIgnored));
  CHECK(written != write_pods(draw_arrivals(pods, 10'001, 8), Times::kIgnored));
  CHECK(draw_arrivals(pods, 1000, 7).size() == 2);
  CHECK_CONTAINS(rejection([] { draw_arrivals(pods_in(kPodHeader + "\na,1,1,0,0"), 1000, 1); }),
                 "no pod asks for GPU share");
}

}  // namespace
}  // namespace cellshare::sim
