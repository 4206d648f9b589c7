#include "topology/matrix_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/json.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "topology/smi_table.hpp"

namespace cellshare {
namespace {

// P2PLinkType counts the PCIe levels from 1 to 6, and n NVLinks as 6 + n.
int score_of_link_type(int type) {
  constexpr int kLastPcieLevel = 6;
  return type <= kLastPcieLevel ? type * link_score::kCrossCpu
                                : (type - kLastPcieLevel) * link_score::kDirect;
}

// Nothing unless it is a whole number from 0 to `highest`, in quotes or not.
std::optional<int> whole_number_in(JsonView cell, int highest) {
  const auto value = cell.is_string() ? parse_real(trim(cell.text())) : cell.real();
  if (!value || *value != std::floor(*value) || *value < 0 || *value > highest) return std::nullopt;
  return static_cast<int>(*value);
}

int read_json_score(JsonView cell, MatrixNumbers numbers, std::size_t row, std::size_t column) {
  if (row == column) return link_score::kSelf;
  const int highest = numbers == MatrixNumbers::kEnum ? 6 + 36 : link_score::kHighest;
  const auto number = whole_number_in(cell, highest);
  if (!number) {
    reject("the link from GPU {} to GPU {} is {}; write a whole number from 0 to {}", row, column,
           quote(cell.dump()), highest);
  }
  return numbers == MatrixNumbers::kEnum ? score_of_link_type(*number) : *number;
}

ScoreRows read_json_rows(std::string_view text, MatrixNumbers numbers) {
  JsonParser parser;
  const JsonView document = parser.parse(text);
  // An object is what `topology show -o json` prints.
  const JsonView matrix = document.is_object() ? document.field("matrix") : document;
  ScoreRows result;
  for (const JsonView row : matrix.items()) {
    auto& scores = result.rows.emplace_back();
    for (const JsonView cell : row.items()) {
      scores.push_back(read_json_score(cell, numbers, result.rows.size() - 1, scores.size()));
    }
  }
  if (result.rows.empty()) reject("no rows; write a row for each GPU, as in [[-1,20],[20,-1]]");
  const auto numa_nodes = document.field("numaNodes").items();
  for (const JsonView numa : numa_nodes) {
    const auto node = whole_number_in(numa, kHighestNumaNode);
    if (!node || numa_nodes.size() != result.rows.size()) {
      reject("numaNodes does not give a node's number for each GPU; mend or remove it");
    }
    result.numa_nodes.push_back(*node);
  }
  return result;
}

// The JSON without a title above it, or a Markdown fence or a shell's quotes around it.
std::optional<std::string> find_json(std::string_view text) {
  std::size_t lines_above = 0;  // kept, so that a mistake's line is right
  for (const auto line : lines(text)) {
    auto start = trim(line);
    const bool quoted = start.starts_with('\'');
    start.remove_prefix(quoted ? 1 : 0);
    // A pasted table may begin with a prompt such as "[root@host ~]#".
    const bool prompt = start.size() > 1 && std::isalpha(static_cast<unsigned char>(start[1])) != 0;
    if (start.starts_with('{') || (start.starts_with('[') && !prompt)) {
      const auto rest = text.substr(line.data() - text.data());
      const auto json = replaced(rest.substr(0, rest.find("\n```")), kNoBreakSpace, " ");
      return std::string(lines_above, '\n') + (quoted ? replaced(json, "'", " ") : json);
    }
    ++lines_above;
  }
  return std::nullopt;
}

// amd-smi's six tables of 256 GPUs have 1,600 lines and 400,000 cells.
void check_size(std::string_view text) {
  constexpr int kMostLines = 20'000;
  constexpr int kMostCells = 1'000'000;
  if (std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r')) > kMostLines)
    reject("this is longer than the limit of {} lines; give one node's table alone", kMostLines);
  int cells = 0;
  bool in_cell = false;
  for (const char each : text) {
    const bool parts = std::string_view(" \t,|>;\":").find(each) != std::string_view::npos;
    if (!std::exchange(in_cell, !parts) && in_cell && ++cells > kMostCells)
      reject("this has more than the limit of {} cells; give one node's table alone", kMostCells);
  }
}

ScoreRows read_rows(std::string_view text, MatrixNumbers numbers) {
  check_size(text);
  if (auto table = read_smi_table(text)) return std::move(*table);
  if (const auto json = find_json(text)) return read_json_rows(*json, numbers);
  reject(
      "no link table found; give a JSON matrix such as [[-1,20],[20,-1]], or the output of "
      "`nvidia-smi topo -m`, `rocm-smi --showtopo` or `amd-smi topology`");
}

LinkMatrix checked_matrix(const std::vector<std::vector<int>>& rows) {
  const int size = static_cast<int>(rows.size());
  if (size > kMostGpusPerNode) {
    reject("the matrix has {} GPUs, and the limit is {} a node", size, kMostGpusPerNode);
  }
  LinkMatrix links(size);
  for (int a = 0; a < size; ++a) {
    if (std::ssize(rows[a]) != size) {
      reject("the row of GPU {} has {}, but the matrix has {}; give each GPU a full row", a,
             counted(std::ssize(rows[a]), "score"), counted(size, "row"));
    }
    for (int b = 0; b < a; ++b) {
      if (rows[a][b] != rows[b][a]) {
        reject("GPU {0} to GPU {1} scores {2}, but GPU {1} to GPU {0} scores {3}; make them equal",
               b, a, rows[b][a], rows[a][b]);
      }
      links.set(a, b, rows[a][b]);
    }
  }
  return links;
}

}  // namespace

MatrixReading read_matrix(std::string_view text, MatrixNumbers numbers) {
  ScoreRows table = read_rows(plain_text(text), numbers);
  MatrixReading reading{checked_matrix(table.rows), std::move(table.numa_nodes)};
  if (!reading.numa_nodes.empty()) reading.links.add_grouping(reading.numa_nodes);
  return reading;
}

std::string write_matrix(const MatrixReading& reading) {
  const int size = reading.links.size();
  std::vector<std::vector<int>> rows(size);
  for (int gpu = 0; gpu < size; ++gpu) {
    for (int peer = 0; peer < size; ++peer) rows[gpu].push_back(reading.links.at(gpu, peer));
  }
  return dump_json({{"matrix", rows}, {"numaNodes", reading.numa_nodes}});
}

}  // namespace cellshare
