#include <map>

#include "base/file.hpp"
#include "tests/support.hpp"
#include "topology/matrix_reader.hpp"

namespace cellshare {
namespace {

// Pairs are two digits each: "01 23".
using PairsByScore = std::map<int, std::string>;

struct Machine {
  int gpus = 0;
  int usual_score = 0;
  PairsByScore other_pairs;
  std::vector<int> numa_nodes;

  LinkMatrix links() const {
    LinkMatrix result(gpus, usual_score);
    for (const auto& [score, pairs] : other_pairs) {
      for (std::size_t i = 0; i < pairs.size(); i += 3)
        result.set(pairs[i] - '0', pairs[i + 1] - '0', score);
    }
    return result;
  }
};

std::map<std::string, Machine> real_machines() {
  const PairsByScore cube_mesh{{100, "01 02 13 26 37 45 46 57"}, {200, "03 04 12 15 23 47 56 67"}};
  const std::vector two_sockets{0, 0, 0, 0, 1, 1, 1, 1};
  return {
      {"1gpu-h100-pcie-phb-vm-spaces", {1, 0, {}, {0}}},
      {"2gpu-nv2-bridge-no-legend", {2, 200}},
      {"2gpu-phb-desktop-tabs", {2, 30, {}, {0, 0}}},
      {"4gpu-nv3-pairs-mlx5-numa8-tabs", {4, 10, {{300, "01 23"}}, {0, 0, 8, 8}}},
      {"4gpu-pcie-two-socket-node-sys-spaces", {4, 10, {{20, "01 23"}}, {0, 0, 1, 1}}},
      {"8gpu-cubemesh-phb-vm-tabs", {8, 30, cube_mesh}},
      {"8gpu-nv18-ansi-nic-tabs-raw", {8, 1800, {}, two_sockets}},
      {"a100-nv12-nic-gpu-numa-id-tabs", {8, 1200, {}, two_sockets}},
      {"amd-smi-topology-8gpu-xgmi-bdf", {8, 100}},
      {"dgx1-soc-legend-fused-header",
       {8, 10, {{100, "01 02 03 04 12 13 15 23 26 37 45 46 47 56 57 67"}}}},
      {"dgx1-v100-cubemesh-mlx5-spaces-indented", {8, 10, cube_mesh}},
      {"h100-nv18-narrow-spaces-no-legend", {8, 1800, {}, two_sockets}},
      {"rocm-smi-showtopo-2x-mi100-pcie", {2, 20, {}, {1, 1}}},
      {"rocm-smi-showtopo-4x-mi300a-xgmi", {4, 100, {}, {0, 1, 2, 3}}},
  };
}

}  // namespace

TEST_CASE("the output of real machines reads to the right matrix" * NEEDS_SHARED("topologies")) {
  const auto folder = testing::shared_folder("topologies");
  auto unseen = real_machines();
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    if (file.path().extension() != ".txt") continue;
    const std::string name = file.path().stem();
    CAPTURE(name);
    const MatrixReading reading = read_matrix(read_file(file.path(), 1));
    if (const auto machine = unseen.extract(name)) {
      CHECK(write_matrix(reading) ==
            write_matrix({machine.mapped().links(), machine.mapped().numa_nodes}));
    }
  }
  CHECK(unseen.empty());
}

}  // namespace cellshare
