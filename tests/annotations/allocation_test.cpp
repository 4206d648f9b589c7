#include "annotations/allocation.hpp"

#include "annotations/inventory.hpp"
#include "tests/support.hpp"

namespace cellshare {

// Running pods carry records like this one across upgrades. Never change it.
TEST_CASE("a version 1 allocation always opens") {
  const Allocation read = read_allocation(
      R"({"version":1,"podUid":"7c1e","node":"n1","limitMilli":800,"gpus":[)"
      R"({"index":2,"shareMilli":500,"memoryBytes":8053063680,"uuid":"GPU-a"},)"
      R"({"index":3,"shareMilli":500,"memoryBytes":0}],"score":{"link":200,"heat":-1}})");
  CHECK(read == Allocation{.pod_uid = "7c1e",
                           .node = "n1",
                           .limit = 800,
                           .gpus = {{2, 500, 8'053'063'680, "GPU-a"}, {3, 500, 0, ""}},
                           .score = {{"link", 200}, {"heat", -1}}});
  CHECK(device_list(read.gpus) == "GPU-a,3");
}

TEST_CASE("only an allocation with containers is version 2") {
  Allocation allocation{.gpus = {{0, 700, 70, "GPU-a"}}};
  CHECK_CONTAINS(write_allocation(allocation), R"("version":1)");
  allocation.containers = {{"web", 600, {{0, 500, 50, "GPU-a"}}}, {"log", 1000, {{0, 200, 20}}}};
  CHECK_CONTAINS(write_allocation(allocation), R"("version":2)");
  CHECK(read_allocation(write_allocation(allocation)) == allocation);
}

TEST_CASE("a written allocation reads back the same") {
  testing::check_property([] {
    using testing::any_between;
    const auto text = rc::gen::container<std::string>(rc::gen::inRange<char>(1, 127));
    Allocation allocation{.pod_uid = *text, .node = *text, .limit = any_between(0, kWholeGpu)};
    for (int left = any_between(0, 8); left > 0; --left) {
      allocation.gpus.push_back({any_between(0, 255), any_between(0, kWholeGpu),
                                 any_between<std::int64_t>(0, kMostGpuBytes), *text});
      allocation.score.emplace_back(std::to_string(left), *rc::gen::arbitrary<std::int64_t>());
    }
    RC_ASSERT(read_allocation(write_allocation(allocation)) == allocation);
  });
}

TEST_CASE("an allocation may gain fields") {
  CHECK(read_allocation(R"({"version":1,"node":"n1","gpus":[],"slot":3})").node == "n1");
}

TEST_CASE("a bad allocation is refused by field") {
  const auto verdict = [](const std::string& text) {
    return testing::rejection([&] { read_allocation(text); });
  };
  const auto with_gpu = [&](const std::string& fields) {
    return verdict(R"({"version":1,"gpus":[{"index":0,)" + fields + "}]}");
  };
  CHECK_CONTAINS(verdict(R"({"version":3,"gpus":[]})"), "\"version\" is \"3\"");
  CHECK_CONTAINS(verdict(R"({"version":2,"gpus":[]})"), "\"containers\" is missing");
  CHECK_CONTAINS(verdict(R"({"version":1})"), "\"gpus\" is missing");
  CHECK_CONTAINS(with_gpu(R"("shareMilli":1001,"memoryBytes":0)"), "from 0 to 1000");
  CHECK_CONTAINS(with_gpu(R"("shareMilli":-1,"memoryBytes":0)"), "\"shareMilli\"");
  CHECK_CONTAINS(with_gpu(R"("shareMilli":1,"memoryBytes":9223372036854775807)"),
                 "\"memoryBytes\"");
}

}  // namespace cellshare
