#include "scheduler/usage/gpu_finder.hpp"
#include "scheduler/usage/presets.hpp"
#include "scheduler/usage/window.hpp"
#include "tests/scheduler/nodes.hpp"
#include "tests/support.hpp"

namespace cellshare::testing {

TEST_CASE("series are joined by UUID, else by node and index") {
  NodeSpec second = gpu_node("n2", 2);
  second.addresses = {"10.0.0.2", "fd00::2"};
  const NodeSpecs nodes{std::make_shared<NodeSpec>(gpu_node("n1", 2)),
                        std::make_shared<NodeSpec>(second)};
  const GpuFinder finder(nodes);
  const auto find = [&](std::string_view preset, std::string_view labels) -> std::string {
    const auto sources = usage_sources({});
    JsonParser parser;
    const auto at =
        finder.find(*std::ranges::find(sources, preset, &UsageSource::name), parser.parse(labels));
    return at ? fmt::format("{}:{}", nodes[at->node]->name, at->gpu) : "none";
  };
  CHECK(find("dcgm-exporter", R"({"UUID":"GPU-n2-1","Hostname":"n1","gpu":"0"})") == "n2:1");
  CHECK(find("dcgm-exporter", R"({"Hostname":"exporter-x7","node":"n1","gpu":"1"})") == "n1:1");
  CHECK(find("dcgm-exporter", R"({"UUID":"GPU-replaced","Hostname":"n1","gpu":"0"})") == "none");
  CHECK(find("amd-exporter", R"({"gpu_uuid":"12ff-00","hostname":"n1","gpu_id":"1"})") == "n1:1");
  CHECK(find("rdc", R"({"instance":"10.0.0.2:5000","gpu_index":"1"})") == "n2:1");
  CHECK(find("rdc", R"({"instance":"[fd00::2]:5000","gpu_index":"0"})") == "n2:0");
  CHECK(find("rdc", R"({"instance":"n1:5000","gpu_index":"7"})") == "none");
  CHECK(find("gke", R"({"accelerator_id":"GPU-n1-0"})") == "n1:0");
}

TEST_CASE("a figure is the window's mean, until it is stale or missing") {
  using std::chrono::seconds;
  const UsageSettings settings;
  const Time start;
  Window window;
  window.record(100, start, settings);
  window.record(0, start + seconds(30), settings);
  CHECK(window.mean(start + seconds(30), settings) == 50);
  window.record(20, start + seconds(61), settings);
  CHECK(window.mean(start + seconds(61), settings) == 10);
  CHECK_FALSE(window.mean(start + seconds(200), settings));
  window.record(std::nullopt, start + seconds(62), settings);
  CHECK_FALSE(window.mean(start + seconds(62), settings));
}

}  // namespace cellshare::testing
