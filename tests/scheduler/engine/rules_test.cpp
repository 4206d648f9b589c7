#include "scheduler/actions/expire.hpp"
#include "tests/scheduler/engine/bench.hpp"

namespace cellshare::testing {

TEST_CASE_FIXTURE(Bench, "a late member's hold expires although its gang has ended") {
  add(gpu_node("n", 2));
  const Pod late = pod("late", {{"gpu_request", "1"}, {"group_name", "g"}, {"min_available", "2"}});
  tell(event::PodBound{"1", "n", {.ours = true, .shared_traits = traits_of(late, {})}});
  tell(event::PodPending{.pod = late, .names_our_scheduler = true});
  CHECK(filter(late).kept.size() == 1);
  end("1");
  engine.tick(now + kHoldTime);
  CHECK(engine.ledger().bookings().empty());
}

TEST_CASE_FIXTURE(Bench, "a quota limits share, memory and each model") {
  add(gpu_node("a", 2, "A100"));
  add(gpu_node("t", 2, "T4"));
  tell(event::Configured{
      {.quotas = {{"default", {{2500, 40 * kGiB}, {{"a100", {1000, GpuLimit::kUnlimited}}}}}}}});
  const auto of_model = [](const char* name, const char* share, const char* model) {
    return pod(name, {{"gpu_request", share}, {"gpu_model", model}});
  };
  CHECK(place(of_model("1", "1", "A100")) == "a:0");
  CHECK(place(of_model("2", "0.1", "A100")) == "over_quota");
  CHECK(place(pod("3", "1")) == "t:0");
  CHECK(place(pod("4", {{"gpu_request", "0.1"}, {"gpu_mem", "9Gi"}})) == "over_quota");
  CHECK(place(pod("5", "0.6")) == "over_quota");
  end("3");
  CHECK(due() == "4 5");
}

TEST_CASE_FIXTURE(Bench, "the sharing rules hold in both directions") {
  add(gpu_node("n", 2));
  const auto tied = [](const char* name, const char* key, const char* value) {
    return pod(name, {{"gpu_request", "0.2"}, {key, value}});
  };
  CHECK(place(tied("1", "exclusion", "x")) == "n:0");
  CHECK(place(tied("2", "anti_affinity", "a")) == "n:1");
  CHECK(place(tied("3", "anti_affinity", "a")) == "sharing_rule");
  CHECK(place(tied("4", "exclusion", "y")) == "sharing_rule");
  CHECK(place(tied("5", "exclusion", "x")) == "n:0");
}

}  // namespace cellshare::testing
