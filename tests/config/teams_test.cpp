#include "tests/config/samples.hpp"

namespace cellshare {

TEST_CASE("teams are read, and a parent that states no guarantee has its children's") {
  const Rules rules = testing::clean_config(R"(
scheduler:
  minRuntime: 1d
  teams:
    science:
    vision: {parent: Science, namespaces: [Lab, "vision-*"], guarantee: {gpu: 8}, weight: 2}
    speech: {parent: science, namespaces: "one, two", guarantee: {models: {A100: {gpu: 0.5}}}}
)")
                          .settings.rules;
  CHECK(rules.min_runtime == std::chrono::hours(24));
  CHECK_FALSE(rules.evict_idle_after.has_value());
  const Teams& teams = rules.teams;
  CHECK(teams.named("science")->guarantee.total.share == 8500);
  CHECK(teams.named("vision")->parent == "science");
  CHECK(teams.named("vision")->weight == 2);
  CHECK(teams.name_for("lab") == "vision");
  CHECK(teams.name_for("vision-3") == "vision");
  CHECK(teams.name_for("two") == "speech");
  CHECK(teams.name_for("other") == "other");
  CHECK(teams.name_for("speech") == "namespace/speech");
}

TEST_CASE("a mistake in the teams is an error") {
  for (const auto& [teams, message] :
       {std::pair{"{a: {namespaces: lab}, b: {namespaces: [x, LAB]}}", "is in two teams"},
        {"{a: {namespaces: 'l*'}, b: {namespaces: lab}}", "is in two teams"},
        {"{a: {namespaces: lab}, b: {namespaces: 'l*'}}", "is in two teams"},
        {"{a: {namespaces: 'my_lab'}}", "no namespace can be called"},
        {"{science: {}, b: {parent: sceince}}", "write science"},
        {"{a: {parent: b}, b: {parent: a}}", "form a loop"},
        {"{a: {}, A: {}}", "second team"},
        {"{a/b: {}}", "no name for a team"},
        {"{a: {weight: 0}}", "write a whole number from 1"},
        {"{a: {guarantee: 8}}", "guarantee"},
        {"{a: {guarantee: {gpu: 3}, limit: {gpu: 2}}}", "more than its limit allows: 3 GPUs, of 2"},
        {"{a: {guarantee: {gpu: 3}}, b: {parent: a, guarantee: {gpu: 2}}, "
         "c: {parent: a, guarantee: {gpu: 2}}}",
         "more than it is: 4 GPUs, of 3"}}) {
    CAPTURE(teams);
    const std::string report = testing::report_of(fmt::format("scheduler:\n  teams: {}", teams));
    CHECK_CONTAINS(report, "f:2: error: ");
    CHECK_CONTAINS(report, message);
  }
}

TEST_CASE("guarantees that cannot be used, and settings out of their place, draw a warning") {
  for (const auto& [file, words] :
       {std::pair{"scheduler: {teams: {a: {guarantee: {gpu: 1, models: {T4: {gpu: 2}}}}}}",
                  "more of the model \"t4\" than in all: 2 GPUs, of 1"},
        {"scheduler: {quotas: {x: {gpu: 1}}, teams: {a: {namespaces: x, guarantee: {gpu: 2}}}}",
         "more than its namespaces' quotas allow: 2 GPUs, of 1"},
        {"scheduler: {policy: binpack}\nquotas: {x: {gpu: 1}}", "indent it one level under"}}) {
    CAPTURE(file);
    CHECK_CONTAINS(testing::report_of(file), words);
  }
  CHECK(testing::report_of("scheduler: {quotas: {x: {gpu: 1}}, teams: {a: {namespaces: [x, y], "
                           "guarantee: {gpu: 2}}}}")
            .empty());
}

TEST_CASE("patterns that could overlap, and guarantees above the cells, draw warnings") {
  const std::string report = testing::report_of(R"(
cellTypes: {SERVER: {childCellType: T4, childCellNumber: 4, isNodeLevel: true}}
cells: [{cellType: SERVER, cellId: a}]
scheduler:
  teams:
    a: {namespaces: "a-*", guarantee: {gpu: 3}}
    b: {namespaces: "*-prod", guarantee: {models: {A100: {gpu: 2}}}}
    c: {namespaces: "c-*-test"}
)");
  CHECK_CONTAINS(report, "f:7: warning: a namespace that matches both");
  CHECK_CONTAINS(report, "than the cells here have: 5 GPUs, of 4");
  CHECK_CONTAINS(report, "2 GPUs of the model");
  CHECK(report.find("f:8") == std::string::npos);
  CHECK(report.find("error") == std::string::npos);
}

}  // namespace cellshare
