#include "topology/matrix_reader.hpp"

#include "base/text.hpp"
#include "tests/support.hpp"

namespace cellshare {
namespace {

const std::string kNvidiaTable =
    "\tGPU0\tGPU1\tGPU2\tNIC0\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\n"
    "GPU0\t X \tNV4\tSYS\tPIX\t0-7,16-23\t0\t\tN/A\n"
    "GPU1\tNV4\t X \tPXB\tPHB\t0-7,16-23\t0\t\tN/A\n"
    "GPU2\tSYS\tPXB\t X \tSYS\t8-15,24-31\t1\t\tN/A\n"
    "NIC0\tPIX\tPHB\tSYS\t X \n"
    "\nLegend:\n\n  X    = Self\n";

std::string as_json(std::string_view text, MatrixNumbers numbers = MatrixNumbers::kScores) {
  try {
    return write_matrix(read_matrix(text, numbers));
  } catch (const InputError& error) {
    return error.what();
  }
}

std::string uniform_json(int size) {
  return write_matrix({LinkMatrix(size)});
}

}  // namespace

TEST_CASE("a JSON matrix holds scores, and its diagonal is ignored") {
  for (const std::string text :
       {"[[-1,20],[20,-1]]", "[[0, 20.0], [2e1, null]]",
        "\xEF\xBB\xBF[\r\n[-1,20],\r\n[20,-1]]\r\n", R"({"Matrix": [[-1,20],[20,-1]]})",
        R"([["X","20"],["20","X"]])", "'[[-1,20],[20,-1]]'", "```json\n[[-1,20],[20,-1]]\n```\n",
        "# rack 4\n[[-1,20],[20,-1]]"}) {
    CAPTURE(text);
    CHECK(as_json(text) == R"({"matrix":[[-1,20],[20,-1]],"numaNodes":[]})");
  }
}

TEST_CASE("a JSON matrix may hold link types instead") {
  CHECK(as_json("[[0,20,1],[20,0,7],[1,7,0]]", MatrixNumbers::kEnum) ==
        R"({"matrix":[[-1,1400,10],[1400,-1,100],[10,100,-1]],"numaNodes":[]})");
  CHECK_CONTAINS(as_json("[[0,200],[200,0]]", MatrixNumbers::kEnum), "from 0 to 42");
}

TEST_CASE("a written matrix reads back the same") {
  const MatrixReading table = read_matrix(kNvidiaTable);
  CHECK(read_matrix(write_matrix(table)).links == table.links);
  CHECK(read_matrix(R"({"matrix":[[0,1],[1,0]],"numaNodes":["0",1.0]})").numa_nodes ==
        std::vector{0, 1});
  CHECK(table.links.groupings() == std::vector<std::vector<int>>{{0, 0, 1}});
}

TEST_CASE("a bad JSON matrix is refused with the place and the fix") {
  CHECK_CONTAINS(as_json("[]"), "no rows");
  CHECK_CONTAINS(as_json("[-1,20]"), "the row of GPU 0 has 0 scores");
  CHECK_CONTAINS(as_json("[[-1,20],[20]]"), "the row of GPU 1 has 1 score");
  CHECK_CONTAINS(as_json("[[-1,20],[30,-1]]"),
                 "GPU 0 to GPU 1 scores 20, but GPU 1 to GPU 0 scores 30");
  CHECK_CONTAINS(as_json("[[-1,2.5],[2.5,-1]]"), "GPU 0 to GPU 1 is \"2.5\"; write a whole number");
  CHECK_CONTAINS(as_json("[[-1,1e30],[1e30,-1]]"), "from 0 to 10000");
  CHECK_CONTAINS(as_json("\n[[-1,20],\n[20,-1],]"), "line 3");
  CHECK_CONTAINS(as_json(R"({"matrix":[[0,1],[1,0]],"numaNodes":[0]})"), "numaNodes");
  CHECK_CONTAINS(as_json(R"({"matrix":[[0,1],[1,0]],"numaNodes":[0,"a"]})"), "numaNodes");
  CHECK_CONTAINS(as_json(std::string(5000, '[') + std::string(5000, ']')), "limit of 100 levels");
  CHECK(read_matrix(uniform_json(256)).links.size() == 256);
  CHECK_CONTAINS(as_json(uniform_json(257)), "the limit is 256");
}

TEST_CASE("an nvidia-smi table reads the same however it was pasted") {
  const std::string& table = kNvidiaTable;
  for (const std::string& text : {
           table,
           "\xEF\xBB\xBF" + replaced(table, "\n", "\r\n"),
           replaced(table, "\n", "\r"),
           replaced(table, "\n", "  \n\n"),
           replaced(table, "\t", "    "),
           replaced(table, "\t", "\u00a0\u00a0"),
           replaced(table, "\t", " | "),
           replaced(table, "\t", ";"),
           replaced(replaced(replaced(table, "0-7,16-23", "\"0-7,16-23\""), "8-15,24-31",
                             "\"8-15,24-31\""),
                    "\t", ","),
           replaced(table, "\tGPU", "GPU"),
           replaced(table, "\tGPU0", "\t\x1b[4mGPU0"),
           replaced(table, "\n", "\n> "),
           lower(table),
           replaced(table, "\t1\t", "\t1.0\t"),
           replaced(table, "NIC0", "NIC 0"),
           table.substr(table.find('\n') + 1),
           "[root@gpu01 ~]# nvidia-smi topo -m\n" + table,
           "[root@gpu0 ~]# nvidia-smi topo -m\n" + table.substr(table.find('\n') + 1),
           "Link types of gpu01, taken in May\n\n" + table,
           "```\n" + table + "```\n",
       }) {
    CAPTURE(text);
    CHECK(as_json(text) ==
          R"({"matrix":[[-1,400,10],[400,-1,40],[10,40,-1]],"numaNodes":[0,0,1]})");
  }
}

TEST_CASE("each link code has its score") {
  for (const auto& [code, score] : {std::pair{"SYS", 10},
                                    {"SOC", 10},
                                    {"NODE", 20},
                                    {"PHB", 30},
                                    {"PXB", 40},
                                    {"PIX", 50},
                                    {"NV1", 100},
                                    {"NV18", 1800}}) {
    CHECK(read_matrix(replaced(kNvidiaTable, "NV4", code)).links.at(0, 1) == score);
  }
}

TEST_CASE("NUMA nodes count only if every GPU has exactly one") {
  CHECK(read_matrix(replaced(kNvidiaTable, "\t1\t", "\t0-1\t")).numa_nodes.empty());
  CHECK(read_matrix(replaced(kNvidiaTable, "\t1\t", "\tN/A\t")).numa_nodes.empty());
}

TEST_CASE("a GB200's list of NUMA nodes begins with its socket") {
  const std::string table =
      replaced(replaced(kNvidiaTable, "\t1\t", "\t1,19-25,27-33\t"), "\t0\t", "\t0,3-9,11-17\t");
  CHECK(read_matrix(table).numa_nodes == std::vector{0, 0, 1});
}

TEST_CASE("rocm-smi's PCIE scores by NUMA node") {
  CHECK(as_json(R"(
==== Weight between two GPUs ====
      GPU0  GPU1  GPU2  GPU3
GPU0  0     15    40    72
GPU1  15    0     40    72
GPU2  40    40    0     72
GPU3  72    72    72    0
==== Link Type between two GPUs ====
      GPU0  GPU1  GPU2  GPU3
GPU0  0     XGMI  PCIE  PCIE
GPU1  XGMI  0     PCIE  PCIE
GPU2  PCIE  PCIE  0     PCIE
GPU3  PCIE  PCIE  PCIE  0
==== Numa Nodes ====
GPU[0] : (Topology) Numa Node: 0
GPU[1] : (Topology) Numa Node: 0
GPU[2] : (Topology) Numa Node: 0
GPU[3] : (Topology) Numa Node: 1
)") == R"({"matrix":[[-1,100,20,10],[100,-1,20,10],[20,20,-1,10],[10,10,10,-1]],)"
       R"("numaNodes":[0,0,0,1]})");
}

TEST_CASE("amd-smi names GPUs by PCI address") {
  CHECK(as_json(R"(HOPS TABLE:
             0000:1a:00.0 0000:3d:00.0
0000:1a:00.0 0            2
0000:3d:00.0 2            0

LINK TYPE TABLE:
             0000:1a:00.0 0000:3d:00.0
0000:1a:00.0 SELF         PCIE
0000:3d:00.0 PCIE         SELF
)") == R"({"matrix":[[-1,10],[10,-1]],"numaNodes":[]})");
}

TEST_CASE("a damaged table is refused with its line") {
  const std::string& table = kNvidiaTable;
  CHECK_CONTAINS(as_json(""), "no link table found");
  CHECK_CONTAINS(as_json("nvidia-smi: command not found"), "no link table found");
  CHECK_CONTAINS(as_json(table.substr(0, table.find("GPU2\tSYS"))),
                 "line 1: the header names 3 GPUs, but the table has 2 rows");
  CHECK_CONTAINS(as_json(table + table), "paste one whole table");
  CHECK_CONTAINS(as_json(replaced(table, "GPU1\tNV4", "GPU1\tNVX")),
                 "line 3: the link from GPU 1 to GPU 0");
  CHECK_CONTAINS(as_json(replaced(table, "GPU1\tNV4", "GPU1\tNV2")), "make them equal");
  CHECK_CONTAINS(as_json(replaced(table, "NV4\tSYS", "NV4\nSYS")),
                 "line 2: GPU 0 has 2 of 3 links");
  CHECK_CONTAINS(as_json(replaced(table, "\nGPU1", "\nGPU5")), "line 3: expected the row of GPU1");
  CHECK_CONTAINS(as_json("GPU0 X NV1 SYS\nGPU1 NV1 X SYS\n"), "header");
}

TEST_CASE("a text far larger than any table is refused unread") {
  const auto refusal = [](const std::string& text) {
    return testing::rejection([&] { read_matrix(text); });
  };
  CHECK_CONTAINS(refusal(std::string(20'001, '\n')), "limit of 20000 lines");
  CHECK_CONTAINS(refusal(replaced(std::string(1'000'001, ','), ",", "0,")), "1000000 cells");
}

TEST_CASE("a table with any piece cut out is read or refused, and nothing worse") {
  testing::check_property(
      [] {
        std::string text = kNvidiaTable;
        const auto start = testing::any_between<std::size_t>(0, text.size());
        text.replace(start, testing::any_between(0, 40), *rc::gen::arbitrary<std::string>());
        RC_ASSERT(!as_json(text).empty());
      },
      500);
}

}  // namespace cellshare
