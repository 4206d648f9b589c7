#include "topology/smi_table.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/text.hpp"
#include "topology/link_matrix.hpp"

namespace cellshare {
namespace {

// Stands for AMD's PCIE until the NUMA nodes, which come later in the text, are known.
constexpr int kAmdPcie = -2;

struct Line {
  int number = 0;
  std::string text;  // lower case, without terminal styling

  // The marks admit a table that has been through Markdown, mail or a spreadsheet.
  std::vector<std::string_view> cells() const { return tokens(text, " \t|>;\""); }
  bool has(std::string_view part) const { return text.find(part) != std::string::npos; }
};

std::string without_styling(std::string_view line) {
  std::string result;
  while (!line.empty()) {
    std::size_t skip = 1;
    if (line.starts_with("\x1b[")) {
      skip = std::min(line.find('m'), line.size() - 1) + 1;
    } else if (line.starts_with(kNoBreakSpace)) {
      result += ' ';
      skip = kNoBreakSpace.size();
    } else {
      result += line[0];
    }
    line.remove_prefix(skip);
  }
  return result;
}

// Commas part the cells only if one ends the first cell: CPU affinities have them too.
std::string without_csv_commas(std::string line) {
  const auto end = line.find_first_of(",;\t ", line.find_first_not_of(" \t"));
  if (end == std::string::npos || line[end] != ',') return line;
  bool quoted = false;
  for (char& letter : line) {
    if (letter == '"') quoted = !quoted;
    if (letter == ',' && !quoted) letter = '\t';
  }
  return line;
}

std::optional<int> number_after(std::string_view prefix, std::string_view cell) {
  if (!cell.starts_with(prefix)) return std::nullopt;
  const auto number = parse_whole_number(cell.substr(prefix.size()));
  if (!number || *number < 0 || *number > kHighestNumaNode) return std::nullopt;
  return static_cast<int>(*number);
}

std::optional<int> score_of_code(std::string_view code) {
  using namespace link_score;
  static const std::map<std::string_view, int> kCodes{
      {"x", kSelf},           {"self", kSelf},     {"0", kSelf},         {"sys", kCrossCpu},
      {"soc", kCrossCpu},     {"node", kSameCpu},  {"phb", kHostBridge}, {"pxb", kMultiSwitch},
      {"pix", kSingleSwitch}, {"psb", kSameBoard}, {"xgmi", kDirect},    {"pcie", kAmdPcie}};
  if (const auto found = kCodes.find(code); found != kCodes.end()) return found->second;
  const auto nvlinks = number_after("nv", code);
  if (nvlinks && *nvlinks <= kHighest / kDirect) return *nvlinks * kDirect;
  return std::nullopt;
}

bool is_pci_address(std::string_view cell) {
  return std::ranges::count(cell, ':') == 2 && cell.find('.') != std::string_view::npos &&
         cell.find_first_not_of("0123456789abcdef:.") == std::string_view::npos;
}

bool names_gpu(std::string_view cell) {
  return number_after("gpu", cell) || is_pci_address(cell);
}

// A header also begins with GPU0, but goes on with more column names.
bool is_gpu_row(const std::vector<std::string_view>& cells) {
  if (cells.size() < 2 || !names_gpu(cells[0]) || names_gpu(cells[1])) return false;
  return std::any_of(cells.begin() + 1, cells.end(),
                     [](auto cell) { return score_of_code(cell).has_value(); });
}

// Counted in the text, because some pastes run the names together: GPU0GPU1GPU2.
int gpu_columns(const Line& header) {
  int count = 0;
  while (count <= kMostGpusPerNode && header.has(fmt::format("gpu{}", count))) ++count;
  return count > 0 ? count
                   : static_cast<int>(std::ranges::count_if(header.cells(), is_pci_address));
}

std::vector<int> read_scores(const Line& line, int gpu, int count) {
  const auto cells = line.cells();
  if (const auto named = number_after("gpu", cells[0]); named && *named != gpu) {
    reject("line {}: expected the row of GPU{}, found GPU{}; paste one whole table", line.number,
           gpu, *named);
  }
  if (std::ssize(cells) <= count) {
    reject("line {}: GPU {} has {} of {} links; paste the table without wrapping its lines",
           line.number, gpu, cells.size() - 1, count);
  }
  std::vector<int> scores;
  for (int peer = 0; peer < count; ++peer) {
    const auto score = score_of_code(cells[peer + 1]);
    if (!score || (*score == link_score::kSelf) != (peer == gpu)) {
      reject("line {}: the link from GPU {} to GPU {} is {}; expected {}", line.number, gpu, peer,
             quote(cells[peer + 1]),
             peer == gpu ? "X" : "NV1, NV2, ..., PIX, PXB, PHB, NODE, SYS, XGMI or PCIE");
    }
    scores.push_back(*score);
  }
  return scores;
}

// NUMA Affinity follows CPU Affinity, which follows the links to GPUs and network cards.
std::optional<int> numa_affinity(const Line& row, int count) {
  const auto cells = row.cells();
  const auto cpus = std::find_if(cells.begin() + 1 + count, cells.end(), [](auto cell) {
    return cell == "n/a" || std::isdigit(static_cast<unsigned char>(cell[0])) != 0;
  });
  if (cells.end() - cpus < 2) return std::nullopt;
  // In a list such as 0,3-9 the first is the socket's, and the rest are the GPUs' own memory.
  return number_after("", cpus[1].substr(0, cpus[1].find(',')));
}

// "GPU[0] : (Topology) Numa Node: 1"
std::map<int, int> rocm_numa_nodes(const std::vector<Line>& text) {
  std::map<int, int> numa;
  for (const Line& line : text) {
    if (!line.has("numa node:")) continue;
    const auto parts = tokens(line.text, " \t[]:");
    const auto gpu = parts[0] == "gpu" ? number_after("", parts[1]) : std::nullopt;
    if (const auto node = number_after("", parts.back()); gpu && node) numa[*gpu] = *node;
  }
  return numa;
}

struct Table {
  const Line* header = nullptr;
  std::vector<const Line*> rows;
};

Table find_link_table(const std::vector<Line>& text) {
  // AMD's tools print several tables, under headings; nvidia-smi prints one.
  auto line = std::ranges::find_if(text, [](const Line& each) {
    return each.has("link type between") || each.has("link type table");
  });
  const bool amd = line != text.end();
  if (!amd) line = text.begin();

  Table table;
  for (; line != text.end(); ++line) {
    if (is_gpu_row(line->cells())) {
      table.rows.push_back(&*line);
    } else if (table.rows.empty()) {
      // A title or a prompt may name a host such as gpu01.
      if (gpu_columns(*line) > (line->has("affinity") ? 0 : 1)) table.header = &*line;
    } else if (amd) {
      break;
    }
  }
  return table;
}

// With no header, a column that has no row could be a network card or a GPU that was cut off.
void require_row_for_each_column(const Line& first_row, const std::vector<Line>& text) {
  const auto is_link = [](std::string_view cell) {
    return score_of_code(cell).value_or(link_score::kSelf) != link_score::kSelf;
  };
  const auto other_rows = std::ranges::count_if(text, [&](const Line& line) {
    const auto cells = line.cells();
    return cells.size() > 1 && is_link(cells[1]);
  });
  if (std::ranges::count_if(first_row.cells(), is_link) > other_rows) {
    reject("line {}: there are more columns than rows; paste the whole table, with its header",
           first_row.number);
  }
}

}  // namespace

std::optional<ScoreRows> read_smi_table(std::string_view text) {
  std::vector<Line> filled;
  int number = 0;
  for (const auto line : lines(text)) {
    Line plain{++number, lower(without_csv_commas(without_styling(line)))};
    if (!plain.cells().empty()) filled.push_back(std::move(plain));
  }

  const Table table = find_link_table(filled);
  if (table.rows.empty()) return std::nullopt;
  if (table.header == nullptr) require_row_for_each_column(*table.rows[0], filled);
  const int count = static_cast<int>(table.rows.size());
  if (table.header != nullptr && gpu_columns(*table.header) != count) {
    reject("line {}: the header names {}, but the table has {}; paste one whole table",
           table.header->number, counted(gpu_columns(*table.header), "GPU"), counted(count, "row"));
  }

  ScoreRows result;
  auto numa = rocm_numa_nodes(filled);
  for (int gpu = 0; gpu < count; ++gpu) {
    result.rows.push_back(read_scores(*table.rows[gpu], gpu, count));
    if (const auto node = numa_affinity(*table.rows[gpu], count)) numa[gpu] = *node;
    if (numa.contains(gpu)) result.numa_nodes.push_back(numa[gpu]);
  }
  if (std::ssize(result.numa_nodes) != count) result.numa_nodes.clear();

  for (int a = 0; a < count; ++a) {
    for (int b = 0; b < count; ++b) {
      if (result.rows[a][b] != kAmdPcie) continue;
      const bool near = !result.numa_nodes.empty() && numa[a] == numa[b];
      result.rows[a][b] = near ? link_score::kSameCpu : link_score::kCrossCpu;
    }
  }
  return result;
}

}  // namespace cellshare
