#include "tests/scheduler/engine/bench.hpp"

namespace cellshare::testing {
namespace {

constexpr const char* kTwoPairs = "[[-1,10,200,10],[10,-1,10,200],[200,10,-1,10],[10,200,10,-1]]";

// "main:0 other:1"
std::string by_container(const Allocation& allocation) {
  std::vector<std::string> parts;
  parts.reserve(allocation.containers.size());
  for (const auto& [name, limit, gpus] : allocation.containers)
    parts.push_back(name + ':' + Bench::indices(gpus));
  return fmt::format("{}", fmt::join(parts, " "));
}

// Whether the demands from `next` on fit, by trying every choice of GPUs.
bool fits_somehow(const Request& request, std::vector<GpuMask>& gpus, const std::vector<int>& free,
                  std::size_t next = 0) {
  const int size = static_cast<int>(free.size());
  if (next == gpus.size()) {
    for (int gpu = 0; gpu < size; ++gpu) {
      if (request.on(gpus, gpu, 0).share > free[gpu]) return false;
    }
    return true;
  }
  for (unsigned set = 0; set < 1U << size; ++set) {
    gpus[next] = set;
    if (std::popcount(set) == request.demands[next].count &&
        fits_somehow(request, gpus, free, next + 1))
      return true;
  }
  return false;
}

}  // namespace

TEST_CASE_FIXTURE(Bench, "two servers share the halves of one linked pair") {
  add(gpu_node("plain", 2));
  add(linked_node("n", kTwoPairs));
  const Keys halves{{"gpu_request", "0.5"}, {"gpu_count", "2"}};
  CHECK(place(pod("a", halves)) == "n:0,2");
  CHECK(last.gpus[1] == GpuGrant{2, 500, 8 * kGiB, "GPU-n-2"});
  CHECK(last.containers.empty());
  CHECK(place(pod("b", halves)) == "n:0,2");
  CHECK(place(pod("c", halves)) == "n:1,3");
}

TEST_CASE_FIXTURE(Bench, "parts of several GPUs need room on each") {
  add(gpu_node("n", 2));
  CHECK(place(pod("a", "0.6")) == "n:0");
  CHECK(place(pod("p", {{"gpu_request", "0.5"}, {"gpu_count", "2"}})) == "no_share");
  CHECK(place(pod("q", {{"gpu_mem", "7Gi"}, {"gpu_count", "2"}})) == "no_memory");
  CHECK(place(pod("r", {{"gpu_request", "0.1"}, {"gpu_count", "3"}})) == "too_few_gpus");
  CHECK(place(pod("s", {{"gpu_request", "0.4"}, {"gpu_count", "2"}})) == "n:0,1");
}

TEST_CASE_FIXTURE(Bench, "containers share a GPU where they can, and otherwise take several") {
  add(gpu_node("n", 3));
  CHECK(place(pod("a", {{"gpu_request.main", "0.5"}, {"gpu_request.other", "0.3"}})) == "n:0");
  CHECK(last.gpus[0].share == 800);
  CHECK(place(pod("b", {{"gpu_request.main", "0.6"}, {"gpu_request.other", "0.7"}})) == "n:1,2");
  CHECK(by_container(last) == "main:2 other:1");
  CHECK(place(pod("c", {{"gpu_request.main", "0.4"}, {"gpu_request.other", "0.4"}})) == "no_share");
}

TEST_CASE_FIXTURE(
    Bench, "an init container reuses the room of later containers, but not of earlier sidecars") {
  add(gpu_node("n", 2));
  SUBCASE("before the sidecar") {
    CHECK(place(pod("p", {{"gpu_request.first", "0.9"},
                          {"gpu_request.side", "0.3"},
                          {"gpu_request.main", "0.5"}})) == "n:0");
    CHECK(last.gpus[0].share == 900);
  }
  SUBCASE("after it") {
    CHECK(place(pod("p", {{"gpu_request.second", "0.6"},
                          {"gpu_request.side", "0.3"},
                          {"gpu_request.main", "0.5"}})) == "n:0");
    CHECK(last.gpus[0].share == 900);
  }
  SUBCASE("with no room beside it") {
    CHECK(place(pod("p", {{"gpu_request.second", "0.9"}, {"gpu_request.side", "0.3"}})) == "n:0,1");
  }
}

TEST_CASE("containers find a fit wherever trying every choice finds one") {
  check_property(
      [] {
        Bench bench;
        bench.add(gpu_node("n", 3));
        std::vector<int> free;
        for (int gpu = 0; gpu < 3; ++gpu) {
          const int share = 100 * any_between(1, 8);
          Booking booking{.gpus = {{{gpu, share, 0, fmt::format("GPU-n-{}", gpu)}}}};
          bench.tell(event::PodBound{std::to_string(gpu), "n", booking});
          free.push_back(kWholeGpu - share);
        }
        Keys keys{{"gpu_request.main", "0.2"}};
        for (const std::string name : {"first", "side", "second", "other"}) {
          keys.emplace_back("gpu_request." + name, fmt::format("0.{}", any_between(1, 6)));
          keys.emplace_back("gpu_count." + name, any_between(0, 3) == 0 ? "2" : "1");
        }
        const Pod wanted = pod("p", keys);
        std::vector<GpuMask> gpus(wanted.request.demands.size());
        const bool placed = bench.place(wanted).starts_with("n:");
        RC_ASSERT(placed == fits_somehow(wanted.request, gpus, free));
        for (const GpuGrant& grant : bench.last.gpus) RC_ASSERT(grant.share <= free[grant.index]);
      },
      200);
}

}  // namespace cellshare::testing
