#include "tests/scheduler/engine/bench.hpp"

namespace cellshare::testing {
namespace {

Pod with_cpu(Pod pending, int cores) {
  pending.request.host.cpu_milli = std::int64_t{cores} * 1000;
  return pending;
}

void teach(Bench& bench, const Pod& example, int times) {
  for (int i = 0; i < times; ++i) bench.tell(event::RequestRecalled{example.request});
}

}  // namespace

TEST_CASE_FIXTURE(Bench, "a pod leaves the remainder that the mix can use, unlike binpack") {
  add(gpu_node("a", 1));
  add(gpu_node("b", 1));
  bind(pod("on-a", "0.5"), "a");
  bind(pod("on-b", "0.3"), "b");
  teach(*this, pod("usual", "0.5"), 50);
  SUBCASE("by default") {
    CHECK(place(pod("p", "0.2")) == "b:0");
  }
  SUBCASE("binpack for the cluster") {
    tell(event::Configured{{.policy = Policy::kBinpack}});
    CHECK(place(pod("p", "0.2")) == "a:0");
  }
  SUBCASE("binpack for the pod") {
    CHECK(place(pod("p", {{"gpu_request", "0.2"}, {"policy", "binpack"}})) == "a:0");
  }
}

TEST_CASE_FIXTURE(Bench, "spread takes the emptiest GPU of the emptiest node") {
  add(gpu_node("a", 2));
  add(gpu_node("b", 2));
  tell(event::Configured{{.policy = Policy::kSpread}});
  CHECK(place(pod("1", "0.2")) == "a:0");
  CHECK(place(pod("2", "0.2")) == "b:0");
  CHECK(place(pod("3", "0.2")) == "a:1");
}

TEST_CASE_FIXTURE(Bench, "a CPU-only pod goes where it strands no GPU") {
  add(gpu_node("needs-its-cpu", 8));
  add(gpu_node("spare-cpu", 2));
  teach(*this, with_cpu(pod("usual", "1"), 8), 20);
  const Pod cpu_only = with_cpu(pod("p", {{"priority", "0"}}), 32);
  CHECK(filter(cpu_only).kept == std::vector<std::size_t>{1});
  add({.name = "plain-1"});
  add({.name = "plain-2"});
  CHECK(filter(cpu_only).kept == std::vector<std::size_t>{2, 3});
}

TEST_CASE_FIXTURE(Bench, "a model that others insist on is spared") {
  add(gpu_node("scarce", 1, "A100"));
  add(gpu_node("common", 8, "T4"));
  teach(*this, pod("choosy", {{"gpu_request", "1"}, {"gpu_model", "A100"}}), 5);
  CHECK(place(pod("p", "1")) == "common:0");
}

TEST_CASE_FIXTURE(Bench, "a pod that needs little GPU memory goes where little is left") {
  add(gpu_node("a", 1));
  add(gpu_node("b", 1));
  bind(pod("light", {{"gpu_request", "0.3"}, {"gpu_mem", "1Gi"}}), "a");
  bind(pod("heavy", {{"gpu_request", "0.2"}, {"gpu_mem", "14Gi"}}), "b");
  CHECK(place(pod("p", {{"gpu_request", "0.6"}, {"gpu_mem", "1Gi"}})) == "b:0");
}

TEST_CASE("the mix forgets gradually, and samples a restart's pods fairly") {
  const auto part_of_halves = [](const RequestMix& mix) {
    double halves = 0;
    double all = 0;
    mix.each([&](const RequestMix::Sample& request, double weight) {
      all += weight;
      halves += request.share == 500 ? weight : 0;
    });
    return halves / all;
  };
  const Request half = pod("p", "0.5").request;
  const Request tenth = pod("p", "0.1").request;
  RequestMix mix;
  for (int i = 0; i < 40'000; ++i) mix.recall(i < 20'000 ? half : tenth);
  CHECK(part_of_halves(mix) == doctest::Approx(0.5).epsilon(0.03));
  for (int i = 0; i < 2000; ++i) mix.learn(tenth);
  CHECK(part_of_halves(mix) == doctest::Approx(0.235).epsilon(0.03));
  for (int i = 0; i < 8000; ++i) mix.learn(tenth);
  CHECK(part_of_halves(mix) == 0);
}

TEST_CASE("skipping nodes by their summary finds what trying them all finds") {
  check_property(
      [] {
        Bench bench;
        for (int number = 0; number < 12; ++number) {
          NodeSpec spec = gpu_node(fmt::format("n{}", number), 1 << any_between(0, 3),
                                   number % 3 == 0 ? "A100" : "T4", number % 3);
          if (number % 4 == 0 && spec.gpus.size() > 2) spec.links.set(1, 2, 200);
          if (number == 5) spec.gpus[0].device.memory_bytes *= 2;
          if (number == 7) spec.gpus[0].device.healthy = false;
          bench.add(spec);
          if (any_between(0, 2) > 0) continue;
          std::vector<GpuSample> samples(spec.gpus.size());
          for (GpuSample& sample : samples)
            sample = {any_between(0, 400), any_between(0, 2) * kGiB};
          bench.measure(spec.name, samples);
        }
        RequestMix mix;
        for (int step = 0; step < 40; ++step) {
          const char* share =
              std::array{"0", "0.1", "0.3", "0.47", "1", "2", "4"}[any_between(0, 6)];
          Pod pending = with_cpu(pod(std::to_string(step), share), any_between(0, 8));
          Request& request = pending.request;
          if (step % 3 == 0) request.demands[0].memory_bytes = any_between(1, 9) * kGiB;
          if (step % 11 == 0 && request.demands[0].count == 1) request.demands[0].count = 2;
          if (step % 7 == 0) request.demands.clear();
          if (step % 5 == 0) request.models = {"a100"};
          request.priority = any_between(0, 3) / 3;
          mix.learn(pending.request);
          const Forecast forecast(mix, bench.engine.ledger());
          const Placer placer(bench.engine.ledger(), pending,
                              {static_cast<Policy>(any_between(0, 2)), forecast});
          auto ids = bench.all_nodes();
          std::optional<Placement> expected;
          for (const NodeId id : ids) {
            const auto each = placer.on(id);
            if (each && (!expected || each->score.rank() < expected->score.rank())) expected = each;
          }
          std::ranges::rotate(ids, ids.begin() + any_between(0, 11));
          RC_ASSERT(placer.best(ids).value_or(Placement{}).node ==
                    expected.value_or(Placement{}).node);
          bench.place(pending);
        }
      },
      30);
}

TEST_CASE("names are found through any run of additions and removals") {
  NameIndex index;
  for (std::uint32_t round = 0; round < 500; ++round) {
    const std::uint32_t number = 1 + round % 40;
    if (round >= 40) index.remove(number);
    index.add(std::to_string(round), number);
  }
  for (std::uint32_t round = 0; round < 500; ++round) {
    CHECK(index.find(std::to_string(round)) == (round < 460 ? 0 : 1 + round % 40));
  }
}

}  // namespace cellshare::testing
