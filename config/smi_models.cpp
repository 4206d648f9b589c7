#include <algorithm>
#include <map>
#include <optional>

#include "base/csv.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "config/generate.hpp"
#include "topology/link_matrix.hpp"

namespace cellshare {
namespace {

struct ListedGpu {
  std::optional<std::int64_t> index;
  std::string_view model;
};

// "GPU 0: Tesla T4 (UUID: GPU-…)"
std::optional<ListedGpu> in_list(std::string_view line) {
  const auto colon = line.find(':');
  if (!lower(line).starts_with("gpu ") || colon == std::string_view::npos) return std::nullopt;
  const auto index = parse_integer(trim(line.substr(4, colon - 4)));
  const auto rest = line.substr(colon + 1);
  const auto model = trim(rest.substr(0, lower(rest).find("(uuid")));
  // In -q, "GPU 00000000:3B:00.0" begins each section.
  if (!index || !rest.starts_with(' ')) return std::nullopt;
  return ListedGpu{index, model};
}

// "Product Name   : Tesla T4"
std::optional<ListedGpu> in_query(std::string_view line) {
  if (!lower(line).starts_with("product name")) return std::nullopt;
  return ListedGpu{.model = trim(line.substr(line.find(':') + 1))};
}

// "|   0  Tesla T4      Off  | 00000000:00:04.0 Off |"
std::optional<ListedGpu> in_table(std::string_view line) {
  const auto cells = tokens(line, "|");
  if (!line.starts_with('|') || cells.size() < 2 || std::ranges::count(cells[1], ':') != 2)
    return std::nullopt;
  const auto words = tokens(cells[0]);
  const auto index = words.size() > 2 ? parse_integer(words.front()) : std::nullopt;
  if (!index) return std::nullopt;
  return ListedGpu{index, trim({words[1].data(), words.back().data()})};
}

// The rows of --query-gpu=…,name,… --format=csv, once its header has been seen.
class QueryColumns {
 public:
  // Throws InputError.
  std::optional<ListedGpu> read(std::string_view line, int number) {
    if (line.find("nvidia-smi") != std::string_view::npos || line.ends_with('$') ||
        line.ends_with('#'))
      return std::nullopt;  // the command, or a prompt
    if (name_) return read_row(line, number);
    const auto first = line.find_first_of(",;\t");
    separator_ = first == std::string_view::npos ? ',' : line[first];
    const std::string lowered = lower(line);
    std::string_view rest = lowered;
    const auto header = take_csv_row(rest, separator_).value_or(CsvRow{}).cells;
    width_ = header.size();
    index_.reset();
    for (std::size_t column = 0; column < header.size(); ++column) {
      if (header[column] == "name" || header[column] == "gpu_name") name_ = column;
      if (header[column] == "index") index_ = column;
    }
    return std::nullopt;
  }

 private:
  std::optional<ListedGpu> read_row(std::string_view line, int number) {
    std::string_view rest = line;
    const auto row = take_csv_row(rest, separator_);
    row_ = row.value_or(CsvRow{}).cells;
    if (row && std::ranges::all_of(row_, &std::string::empty)) return std::nullopt;
    const auto index =
        index_ && *index_ < row_.size() ? parse_whole_number(row_[*index_]) : std::nullopt;
    if (row_.size() != width_ || (index_ && !index) || lower(row_[*name_]).ends_with("name"))
      reject("line {}: {} is no GPU's row; give one node's output alone", number, quote(line));
    return ListedGpu{index, row_[*name_]};
  }

  char separator_ = ',';
  std::size_t width_ = 0;
  std::optional<std::size_t> name_;
  std::optional<std::size_t> index_;
  std::vector<std::string> row_;
};

}  // namespace

std::vector<std::string> read_smi_models(std::string_view bytes) {
  const std::string text = replaced(plain_text(bytes), kNoBreakSpace, " ");
  std::map<std::int64_t, std::string> by_index;
  QueryColumns columns;
  int number = 0;
  for (const auto raw : lines(text)) {
    ++number;
    const std::string_view line = trim(raw);
    if (line.empty()) continue;
    if (lower(line).starts_with("unable to determine"))
      reject("line {}: nvidia-smi could not read a GPU; mend that, and run it again", number);
    std::optional<ListedGpu> gpu;
    for (const auto read : {in_list, in_query, in_table}) gpu = gpu ? gpu : read(line);
    if (!gpu) gpu = columns.read(line, number);
    if (!gpu) continue;
    if (gpu->model.empty() || gpu->model.ends_with("..."))
      reject(
          "line {}: the model's name is missing or cut short; give the output of `nvidia-smi -L`",
          number);
    const auto index = gpu->index.value_or(std::ssize(by_index));
    if (index < 0 || index >= kMostGpusPerNode)
      reject("line {}: a node has at most {} GPUs, numbered from 0", number, kMostGpusPerNode);
    if (!by_index.emplace(index, gpu->model).second)
      reject("line {}: GPU {} is listed again; give one --from for each node", number, index);
  }
  if (by_index.empty()) reject("it names no GPU model; give the output of `nvidia-smi -L`");
  std::vector<std::string> models;
  for (auto& [index, model] : by_index) {
    if (index != std::ssize(models))
      reject("GPU {} is missing; give the whole output", models.size());
    models.push_back(std::move(model));
  }
  return models;
}

}  // namespace cellshare
