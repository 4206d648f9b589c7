#include <map>

#include "scheduler/actions/expire.hpp"
#include "tests/scheduler/engine/bench.hpp"

namespace cellshare::testing {

TEST_CASE_FIXTURE(Bench, "filter holds, is safe to repeat, and its hold expires") {
  add(gpu_node("n", 1));
  for (int i = 0; i < 3; ++i) CHECK(filter(pod("a", "0.6")).kept.size() == 1);
  CHECK(place(pod("b", "0.6")) == "no_share");
  now += kHoldTime;
  CHECK(due() == "b");
  CHECK(place(pod("b", "0.6")) == "n:0");
  CHECK(bind(pod("a", "0.6"), "n") == "no_share");
}

TEST_CASE_FIXTURE(Bench,
                  "a large gang that comes slowly is bound as it comes, and keeps its seats") {
  constexpr int kMembers = 120;
  for (int each = 0; each < kMembers / 8; ++each) add(gpu_node(fmt::format("n{}", each), 8));
  const auto member = [](int number) {
    return pod(fmt::format("m{}", number),
               {{"gpu_request", "1"}, {"group_name", "g"}, {"min_available", "120"}});
  };
  for (int each = 0; each < kMembers; ++each)
    tell(event::PodPending{.pod = member(each), .waits = true});
  engine.tick(now);
  std::size_t bound = 0;
  for (int each = 0; each < kMembers; ++each) {
    now += std::chrono::milliseconds(190);
    const Shortlist shortlist = filter(member(each));
    REQUIRE(shortlist.kept.size() == 1);
    const std::string name = engine.ledger().node(all_nodes()[shortlist.kept.front()]).spec()->name;
    bound += engine.bind(member(each), name, now).bindings.size();
    CHECK(bound == (each < 105 ? 0 : each + 1));  // the 106th comes after 20 s
    CHECK(filter(pod("other", "1")).kept.empty());
  }
}

TEST_CASE_FIXTURE(Bench, "a Binding of unknown outcome keeps its share until it is settled") {
  add(gpu_node("n", 1));
  engine.bind(pod("a", "1"), "n", now);
  now += std::chrono::hours(1);
  engine.tick(now);
  CHECK(engine.state().phase("a") == Phase::kBinding);
  CHECK(place(pod("b", "1")) == "no_share");
  tell(event::BindFailed{"a"});
  CHECK(place(pod("b", "1")) == "n:0");
}

TEST_CASE_FIXTURE(Bench, "an assumed pod that the watch never shows is read again, not dropped") {
  add(gpu_node("n", 1));
  engine.bind(pod("a", "1"), "n", now);
  tell(event::BindSucceeded{"a"});
  CHECK(engine.state().listed_uids().empty());
  now += kHoldTime;
  CHECK(due<effect::Reread>() == "a");
  CHECK(place(pod("b", "1")) == "no_share");
}

TEST_CASE_FIXTURE(Bench, "bookings follow the UUID through renumbering and the node's absence") {
  NodeSpec spec = gpu_node("n", 2);
  add(spec);
  CHECK(place(pod("a", "1")) == "n:0");
  tell(event::NodeRemoved{"n"});
  std::swap(spec.gpus[0].device.uuid, spec.gpus[1].device.uuid);
  add(spec);
  CHECK(place(pod("b", "1")) == "n:0");
  CHECK(place(pod("c", "0.1")) == "no_share");
}

TEST_CASE_FIXTURE(Bench, "a GPU stays booked when its UUID is corrected") {
  NodeSpec spec = gpu_node("n", 1);
  add(spec);
  CHECK(place(pod("a", "1")) == "n:0");
  spec.gpus[0].device.uuid = "GPU-corrected";
  add(spec);
  CHECK(place(pod("b", "0.1")) == "no_share");
}

TEST_CASE_FIXTURE(Bench, "a running pod keeps its share when its annotations are removed") {
  add(gpu_node("n", 1));
  CHECK(place(pod("a", "1")) == "n:0");
  tell(event::PodBound{"a", "n", {}});
  CHECK(place(pod("b", "0.1")) == "no_share");
}

TEST_CASE_FIXTURE(Bench, "a pod on a GPU that cannot be identified closes its node") {
  add(gpu_node("n", 2));
  tell(event::PodBound{"old", "n", {.gpus = {{{.share = 500, .uuid = "GPU-elsewhere"}}}}});
  CHECK(place(pod("a", "0.1")) == "unresolved_pod");
  end("old");
  tell(event::PodBound{"vendor", "n", {.vendor_gpus = true}});
  CHECK(place(pod("a", "0.1")) == "vendor_pod");
  CHECK(place(pod("cpu", {{"priority", "0"}})) == "n:");
}

TEST_CASE_FIXTURE(Bench, "a pod with preferences keeps every node, scored by order") {
  add(gpu_node("a", 1));
  add(gpu_node("b", 1));
  add(gpu_node("full", 1));
  bind(pod("half", "0.5"), "b");
  bind(pod("all", "1"), "full");
  Pod choosy = pod("p", "0.5");
  CHECK(filter(choosy).kept == std::vector<std::size_t>{1});
  choosy.has_preferences = true;
  CHECK(filter(choosy).kept == std::vector<std::size_t>{0, 1});
  CHECK(engine.prioritize(choosy, all_nodes(), now) == std::vector{1, 10, 0});
  CHECK(bind(choosy, "a") == "a:0");
  CHECK(node("b").summary().free_share == 500);
}

TEST_CASE_FIXTURE(Bench, "only the waiting pods that now fit are due") {
  add(gpu_node("n", 1));
  place(pod("a", "0.5"));
  place(pod("b", "0.5"));
  place(pod("small", "0.4"));
  place(pod("large", "0.9"));
  CHECK(due().empty());
  end("a");
  CHECK(due() == "small");
  int reminders = 0;
  for (int second = 0; second < 60; ++second) {
    now += std::chrono::seconds(1);
    reminders += due().empty() ? 0 : 1;
  }
  CHECK(reminders == 2);
}

TEST_CASE("no order of calls books a GPU past its share or memory") {
  check_property(
      [] {
        Bench bench;
        bench.add(gpu_node("n0", 2));
        bench.add(gpu_node("n1", 4));
        std::map<std::string, Allocation> sent;  // Bindings that may have landed
        for (int step = 0; step < 120; ++step) {
          const std::string uid = std::to_string(any_between(0, 25));
          Pod pending = pod(uid, std::array{"0.1", "0.3", "0.7", "1", "2"}[uid.back() % 5]);
          pending.request.demands[0].memory_bytes = uid.size() == 1 ? 9 * kGiB : 0;
          const int action = any_between(0, 5);
          if (action == 0) {
            bench.end(uid);
            sent.erase(uid);
          } else if (action == 1) {
            bench.now += std::chrono::seconds(20);
            bench.engine.tick(bench.now);
          } else if (is_committed(bench.engine.state().phase(uid))) {
            bench.tell(event::BindSucceeded{uid});
          } else if (action == 2) {
            bench.engine.filter(pending, bench.all_nodes(), bench.now);
          } else {
            const auto verdict = bench.engine.bind(pending, action == 3 ? "n0" : "n1", bench.now);
            if (!verdict.refusal)
              sent[uid] = std::get<effect::Bind>(verdict.bindings[0]).allocation;
          }
          std::map<std::string, Booked> sums;
          for (const auto& [owner, allocation] : sent) {
            for (const GpuGrant& grant : allocation.gpus) {
              RC_ASSERT((sums[grant.uuid].share += grant.share) <= kWholeGpu);
              RC_ASSERT((sums[grant.uuid].bytes += grant.memory_bytes) <= kCardBytes);
            }
          }
        }
      },
      30);
}

}  // namespace cellshare::testing
