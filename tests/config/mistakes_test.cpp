#include "base/text.hpp"
#include "tests/config/samples.hpp"

namespace cellshare {

using testing::kTowerTypes;
using testing::report_of;

TEST_CASE("every mistake is reported in one run, once, with line, cause and fix") {
  CHECK(report_of(R"(cellTypes:
  TOWER:
    childCellType: T4
    childCellNumbre: 2
    isNodeLevel: true
  ODD: {childCellType: T4, childCellNumber: two, isNodeLevel: true}
  PAIR: {childCellType: T4, childCellNumber: 2}
  SELF: {childCellType: SELF, childCellNumber: 1}
cells:
- {cellType: TOWR, cellId: a}
- {cellType: PAIR, cellId: b}
- {cellType: TOWER}
- {cellType: TOWER, cellId: my node}
- {cellType: TOWER, cellId: c, cellChildren: [{}, {}, {}]}
- {cellType: ODD, cellId: d}
scheduler:
  usage: {window: 5}
)") == R"(f:4: error: "childCellNumbre" is not a key of TOWER; write childCellNumber
f:6: error: childCellNumber is "two"; write a whole number from 1 to the limit of 1000000
f:8: error: the types form a cycle: SELF -> SELF; make the lowest one's childCellType a GPU model
f:10: error: cellType "TOWR" is not defined; write TOWER
f:11: error: PAIR is below node level, and a tree cannot begin there; if PAIR is one machine, give it isNodeLevel: true
f:12: error: the node-level cell TOWER has no cellId; list each node, with its name from `kubectl get nodes` as cellId
f:13: error: cellId "my node" cannot be a node's name; use the name from `kubectl get nodes`
f:14: error: c lists 3 children and TOWER allows 2; raise childCellNumber, or move the rest to another cell
f:17: error: window is "5"; write a time from 1s to 1h, such as 30s or 2m
)");
}

TEST_CASE("a mistake in a type does not hide those in its cells") {
  const std::string report = report_of(R"(cellTypes:
  BOX: {childCellType: T4, childCellNumber: 0, isNodeLevel: true}
  RACK: {childCellType: BOX, childCellNumber: 2}
cells:
- cellType: RACK
  cellChildren:
  - {celId: a}
)");
  CHECK_CONTAINS(report, "f:2: error: childCellNumber is \"0\"");
  CHECK_CONTAINS(report, "f:7: error: \"celId\" is not a key of a cell; write cellId");
}

TEST_CASE("a file of the wrong shape is refused with the cause") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "f: error: the file is empty"},
      {"# nothing yet\n", "f: error: the file is empty"},
      {"- a\n", "f:1: error: the file is not a mapping"},
      {"kind: ConfigMap\n", "not a manifest that holds it"},
      {replaced(kTowerTypes, "  ", "\t"), "f:2: error: this line is indented with a tab"},
      {"```yaml\ncells: []\n```", "f:1: error: not valid YAML at \"```yaml\""},
      {"cellTypes: {A: {childCellType: \u201cT4\u201d, childCellNumber: 1}}", "curly quotes"},
      {",", "f:1: error: not valid YAML at \",\": a stray comma"},
      {"# JSON\n{\"cells\": []},\n", "f:2: error: not valid YAML"},
      {"Lab machines\n" + kTowerTypes, "begin any title with #"},
      {"cells: []\n---\ncells: []\n", "f:3: error: a second YAML document"},
      {"cells: []\ncells: []\n", "f:2: error: \"cells\" is in the file twice, first on line 1"},
      {"cells: []\nCELLS: []\n", "f:2: error: cells is in the file twice"},
      {"cells: {cellId: a}\n", "cells is not a list"},
      {"cellTypes: {A: {childCellNumber: 1}}", "A has no childCellType"},
      {"cellTypes: {A: {childCellType: T4}}", "A has no childCellNumber"},
      {"cellTypes: {A: {childCellType: T4, childCellNumber: 2.5}}", "write a whole number"},
      {"cellTypes: {A: {childCellType: T4, childCellNumber: 1.000}}", "write a whole number"},
      {"cellTypes: {A: {childCellType: T4, childCellNumber: 1, isNodeLevel: maybe}}",
       "true or false"},
      {kTowerTypes + "cells: [{cellId: a}]", "f:6: error: this cell has no cellType"},
      {testing::tower_named("a,b"), "f:8: error: cellId \"a,b\" has a comma"},
      {testing::tower_named("[a]"), "f:8: error: cellId is a list"},
      {testing::tower_named("a") + "  cellChildren: [{cellType: TOWER}]", "is not at the level of"},
      {testing::tower_named("a") + "  cellChildren: [{cellChildren: [{}]}]", "has no children"},
  };
  for (const auto& [text, message] : cases) {
    CHECK_FALSE(read_config(text).ok());
    CHECK_CONTAINS(report_of(text), message);
  }
}

TEST_CASE("what is odd but works earns only a warning") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {kTowerTypes + "    owner: lab\n", "f:6: warning: \"owner\" is not a key of TOWER"},
      {kTowerTypes + "    childCellPriority: 200\n", "f:6: warning: childCellPriority 200"},
      {kTowerTypes + "  BOX: {childCellType: TOWR, childCellNumber: 2}",
       "write TOWER if that was meant"},
      {kTowerTypes + "  RACK: {childCellType: TOWER, childCellNumber: 2, isNodeLevel: true}",
       "RACK holds nodes, so its isNodeLevel is ignored"},
      {kTowerTypes + "  RACK: {childCellType: TOWER, childCellNumber: 2}\n"
                     "cells: [{cellType: RACK, cellChildren: [{cellId: a}]}]",
       "lists 1 child and RACK allows 2"},
      {kTowerTypes + "    childCellPriority: 1\n"
                     "  BOX: {childCellType: tesla-t4, childCellNumber: 1, childCellPriority: 2}",
       "the higher is used"},
  };
  for (const auto& [text, message] : cases) {
    CHECK(read_config(text).ok());
    CHECK_CONTAINS(report_of(text), message);
  }
}

TEST_CASE("size and nesting have limits that the message names") {
  const auto chain_of = [](int levels, int children) {
    std::string text = kTowerTypes + "  L0: {childCellType: TOWER, childCellNumber: 1}\n";
    for (int level = 1; level < levels; ++level) {
      text += fmt::format("  L{}: {{childCellType: L{}, childCellNumber: {}}}\n", level, level - 1,
                          children);
    }
    return text;
  };
  CHECK(report_of(chain_of(63, 1)) == "");
  CHECK_CONTAINS(report_of(chain_of(64, 1)), "limit of 64 levels");
  CHECK_CONTAINS(report_of("cells: " + std::string(100'000, '[')), "nested past");
  CHECK_CONTAINS(report_of("cellTypes: {A: {childCellType: T4, childCellNumber: 257}}"),
                 "A holds 257 GPUs, and the limit is 256");
  CHECK_CONTAINS(
      report_of("cellTypes: {A: {childCellType: T4, childCellNumber: 200, isNodeLevel: true}}\n"
                "cells: [&n {cellType: A, cellId: a}, *n]"),
      "node a goes past the limit of 256 GPUs");
  CHECK_CONTAINS(report_of("cellTypes: {A: {<<: 3}}"), "cannot be merged");
  for (const std::string& circle :
       {std::string("cellTypes: {A: &a {<<: *a}}"),
        chain_of(1, 1) + "cells: [&c {cellType: L0, cellChildren: [*c]}]",
        std::string("cells: [&c {cellType: A, cellChildren: [*c, *c]}]")}) {
    CHECK_CONTAINS(report_of(circle), "look for an alias that repeats itself");
  }
  CHECK_CONTAINS(report_of("cellTypes: {A: {childCellType: " + std::string(129, 'x') + "}}"),
                 "limit of 128 bytes");
  CHECK_CONTAINS(report_of(chain_of(12, 1000) + "cells: [{cellType: L11}]"),
                 "limit of 1000000 cells");
}

TEST_CASE("a flood of warnings is cut short, and hides no error") {
  std::string text = "cells: []\n";
  for (int key = 0; key < 1500; ++key) text += fmt::format("unknown{}: 1\n", key);
  const ConfigReading reading = read_config(text + "scheduler: {policy: none}");
  CHECK(reading.diagnostics.size() == 1002);
  CHECK_CONTAINS(reading.diagnostics[1000].cause, "more than 1000");
  CHECK_FALSE(reading.ok());
}

TEST_CASE("a limit that cannot mean what it says is a warning, and the file still loads") {
  const std::pair<const char*, const char*> cases[] = {
      {"{gpu: }", "gpu in "},
      {"{memory: 200}", "only 200 bytes; add a unit, as in 200Gi"},
      {"{models: {T4: {memory: 8000}}}", "only 8000 bytes"},
      {"{models: {T4: }}", "has no figure"},
      {"", "is ignored"}};
  for (const char* place : {"quotas: {{lab: {} }}", "teams: {{a: {{guarantee: {} }}}}",
                            "teams: {{a: {{limit: {} }}}}"}) {
    const auto file = [&](const char* quota) {
      return "scheduler:\n  " + fmt::format(fmt::runtime(place), quota);
    };
    for (const auto& [quota, words] : cases) {
      CHECK_CONTAINS(report_of(file(quota)), words);
      CHECK(read_config(file(quota)).ok());
    }
    CHECK(report_of(file("{gpu: 0, memory: 0}")) == "");
  }
  CHECK_CONTAINS(report_of("scheduler: {quotas: {lab-*: {gpu: 1}}}"), "warning: no namespace");
  CHECK_CONTAINS(report_of("scheduler: {quotas: {a: {gpu: 1}, A: {gpu: 2}}}"), "second quota");
}

}  // namespace cellshare
