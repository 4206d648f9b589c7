#include "base/file.hpp"
#include "base/text.hpp"
#include "tests/config/samples.hpp"
#include "topology/model.hpp"

namespace cellshare {

using testing::clean_config;

TEST_CASE("children that are left out are filled in and numbered") {
  const Config config = clean_config(R"(
cellTypes:
  PAIR: {childCellType: Tesla-T4, childCellNumber: 2, childCellPriority: 7}
  BOX: {childCellType: PAIR, childCellNumber: 2, isNodeLevel: true}
  SHELF: {childCellType: BOX, childCellNumber: 1}
cells:
- cellType: SHELF
  cellChildren:
  - {cellId: box-a, cellChildren: [{cellId: left}]}
)");
  CHECK(draw_tree(config) == R"(1 (SHELF)
└── box-a (BOX, node)
    ├── left (PAIR)
    │   ├── GPU 0: Tesla-T4, priority 7  [1/box-a/left/1]
    │   └── GPU 1: Tesla-T4, priority 7  [1/box-a/left/2]
    └── 2 (PAIR)
        ├── GPU 2: Tesla-T4, priority 7  [1/box-a/2/3]
        └── GPU 3: Tesla-T4, priority 7  [1/box-a/2/4]
)");
  CHECK(config.priority_of("tesla t4") == 7);
  CHECK(config.priority_of("NVIDIA L4") == 0);
}

TEST_CASE("one name on two node-level cells splits the node in index order") {
  const CellTree cells = clean_config(R"(
cellTypes:
  SLOW: {childCellType: T4, childCellNumber: 1, isNodeLevel: true}
  FAST: {childCellType: A100, childCellNumber: 2, isNodeLevel: true}
cells: [{cellType: SLOW, cellId: n1}, {cellType: FAST, cellId: n1}]
)")
                             .cells;
  REQUIRE(summarize(cells) == "1 node, 3 GPUs");
  CHECK(cells[cells.gpus_of("n1")[0]].type == "T4");
  CHECK(cells[cells.gpus_of("n1")[2]].type == "A100");
  CHECK(cells.path(cells.gpus_of("n1")[2]) == "n1/3");
  CHECK(write_matrix({cells.links_of("n1", 3)}) ==
        R"({"matrix":[[-1,10,10],[10,-1,20],[10,20,-1]],"numaNodes":[]})");
}

TEST_CASE("without a matrix the cells within a node give the distances") {
  const CellTree cells = clean_config(R"(
cellTypes:
  SWITCH: {childCellType: L4, childCellNumber: 2}
  SOCKET: {childCellType: SWITCH, childCellNumber: 2}
  BOX: {childCellType: SOCKET, childCellNumber: 2, isNodeLevel: true}
cells: [{cellType: BOX, cellId: n1}]
)")
                             .cells;
  const LinkMatrix links = cells.links_of("n1", 10);  // two GPUs more than the file has
  CHECK(links.at(0, 1) == 20);
  CHECK(links.at(0, 2) == 20);
  CHECK(links.at(0, 4) == 10);
  CHECK(links.at(8, 9) == 10);
  CHECK(links.boundaries(std::vector{0, 1}) == 0);
  CHECK(links.boundaries(std::vector{0, 2}) == 1);
  CHECK(links.boundaries(std::vector{0, 4}) == 2);
  CHECK(cells.links_of("n1", 3).size() == 3);
  CHECK(cells.links_of("unlisted", 2) == LinkMatrix(2, 10));
}

TEST_CASE("a file reads the same however it was saved or typed") {
  const std::string clean = testing::tower_named("t1");
  const auto with_line_ends = [&](std::string_view end) {
    std::string text;
    for (const auto line : lines(clean)) text.append(line).append(end);
    return text;
  };
  std::string utf16 = "\xFF\xFE";
  for (const char letter : with_line_ends("\r\n")) utf16 += {letter, '\0'};
  const std::string cells = "\ncells: [{cellType: TOWER, cellId: t1}]\n";
  for (const std::string& text : {
           "\xEF\xBB\xBF" + with_line_ends("\r\n"),
           with_line_ends("\r"),
           with_line_ends("  \n\n"),
           utf16,
           replaced(clean, " ", kNoBreakSpace),
           "# Lab machines\n---\n" + clean + "---\n",
           testing::tower_named("\" T1 \""),
           testing::tower_named("lab/t1"),
           testing::kTowerTypes + "Cells: [{CELLTYPE: tower, cellid: t1}]",
           "cellTypes: {TOWER: {childCellType: Tesla T4, childCellNumber: '2', isNodeLevel: Yes}}" +
               cells,
           "cellTypes: {TOWER: {childCellType: Tesla T4, childCellNumber: 2.0, isNodeLevel: "
           "TRUE}}" +
               cells,
           "cellTypes:\n  BIG: &big {childCellType: Tesla T4, childCellNumber: 8, isNodeLevel: "
           "true}\n"
           "  TOWER: {<<: *big, childCellNumber: 2}" +
               cells,
       }) {
    CAPTURE(text);
    CHECK(draw_tree(clean_config(text)) == draw_tree(clean_config(clean)));
  }
}

TEST_CASE("the shipped examples are clean") {
  const std::map<std::string, std::string> expected{{"desktop", "1 node, 2 GPUs"},
                                                    {"mixed-rack", "4 nodes, 14 GPUs"},
                                                    {"nvlink-servers", "3 nodes, 20 GPUs"}};
  std::map<std::string, std::string> found;
  for (const auto& file : std::filesystem::directory_iterator(testing::source_path("config"))) {
    if (file.path().extension() != ".yaml") continue;
    found[file.path().stem()] = summarize(clean_config(read_file(file.path(), 1)).cells);
  }
  CHECK(found == expected);
}

TEST_CASE("each outside case gets its verdict" * NEEDS_SHARED("cases")) {
  const auto folder = testing::shared_folder("cases");
  const std::map<std::string_view, std::vector<std::string>> phrases{
      {"one-node-two-gpus.yaml", {"1 node, 2 GPUs"}},
      {"model-with-spaces.yaml", {"1 node, 2 GPUs"}},
      {"priority-above-100.yaml", {"f:5: warning: childCellPriority 200"}},
      {"one-host-in-two-halves.yaml", {"1 node, 8 GPUs"}},
      {"racks-and-switches.yaml", {"4 nodes, 16 GPUs"}},
      {"misspelt-key.yaml", {"f:4: error", "write childCellNumber"}},
      {"node-named-on-its-gpu.yaml",
       {"has no cellId", "\"desk-1\" is the node's name, move it one level up"}},
      {"no-node-level.yaml", {"DESK is below node level", "isNodeLevel"}},
      {"too-many-children.yaml", {"west lists 3 children and RACK allows 2"}},
      {"type-cycle.yaml", {"LEFT -> RIGHT -> LEFT"}},
      {"billions-of-gpus.yaml", {"the limit is 256"}}};
  const auto text_of = [&](std::string_view name) { return read_file(folder / name, 1); };

  const std::string table = text_of("expected.tsv");
  const auto rows = tokens(table, "\n");
  CHECK(rows.size() > phrases.size());
  for (const auto row : std::span(rows).subspan(1)) {
    const auto columns = tokens(row, "\t");
    INFO(std::string(row));
    const std::string text = text_of(columns[0]);
    const ConfigReading reading = read_config(text);
    CHECK(reading.ok() == (columns[1] == "0"));
    if (!phrases.contains(columns[0])) continue;
    for (const std::string& phrase : phrases.at(columns[0])) {
      CHECK_CONTAINS(testing::report_of(text) + summarize(reading.config.cells), phrase);
    }
  }

  const auto cells_of = [&](std::string_view name) { return clean_config(text_of(name)).cells; };
  const auto model_in = [&](std::string_view name) {
    const CellTree cells = cells_of(name);
    return model_key(cells[cells.gpus_of("desk-1")[0]].type);
  };
  CHECK(model_in("model-with-spaces.yaml") == model_in("one-node-two-gpus.yaml"));
  const LinkMatrix halves = cells_of("one-host-in-two-halves.yaml").links_of("big-1", 8);
  CHECK(halves.boundaries(std::vector{0, 1, 2, 3}) == 0);
  CHECK(halves.boundaries(std::vector{4, 5, 6, 7}) == 0);
  CHECK(halves.at(3, 4) == 10);
  const CellTree racks = cells_of("racks-and-switches.yaml");
  CHECK(racks.roots().size() == 2);
  CHECK(racks.links_of("w2", 4).at(2, 3) == 20);
  CHECK(racks.links_of("w2", 4).at(1, 2) == 10);
}

}  // namespace cellshare
