#include "scheduler/sim/csv.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"

namespace cellshare {
namespace {

constexpr int kLastHeaderLine = 50;
constexpr std::size_t kLongestRowKib = 64;
constexpr int kMostLines = 1'100'000;  // a spreadsheet may save all its 1,048,576 rows

// "GPU Milli" and "gpuMilli" are both gpu_milli.
std::string column_key(std::string_view name) {
  std::string key = lower(name);
  std::erase_if(key, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
  return key;
}

// Also "1000.0", "1000,00" and "1.2E+04"; not "12.000" or "12,000", which differ by country.
std::optional<std::int64_t> whole_number_in(std::string_view cell) {
  if (const auto plain = parse_integer(cell)) return plain;
  if (cell.empty() || cell.back() < '0' || cell.back() > '9') return std::nullopt;  // a unit
  const auto mark = cell.find_first_of(".,");
  if (mark != std::string_view::npos && cell.size() - mark == 4) return std::nullopt;
  const auto number = parse_quantity(replaced(cell, ",", "."));
  return number && number->exact ? std::optional(number->value) : std::nullopt;
}

}  // namespace

CsvReader::CsvReader(std::string_view text, std::string file,
                     std::span<const std::string_view> required, std::size_t most_rows)
    : file_(std::move(file)) {
  try {
    rest_ = plain_text(text);
  } catch (const InputError& error) {
    reject("{}: {}", file_, error.what());
  }
  find_header(required);
  check_length(most_rows);
}

// Before any row is read, so that a refusal is quick and takes no memory.
void CsvReader::check_length(std::size_t most_rows) const {
  const char line_end = rest_.find('\n') == std::string_view::npos ? '\r' : '\n';
  const auto has_text = [&](char each) {
    return each != separator_ && each != '"' && static_cast<unsigned char>(each) > ' ';
  };
  std::size_t rows = 0;
  int line = next_line_;
  for (std::string_view left = rest_; !left.empty(); ++line) {
    const std::string_view row = left.substr(0, left.find(line_end));
    if (std::ranges::any_of(row.substr(0, kLongestRowKib << 10), has_text) && ++rows > most_rows)
      reject("{}, line {}: the limit is {} rows; shorten the file", file_, line, most_rows);
    if (line > kMostLines)
      reject("{}: the limit is {} lines; remove the empty ones", file_, kMostLines);
    left.remove_prefix(std::min(row.size() + 1, left.size()));
  }
}

void CsvReader::take_header() {
  columns_.clear();
  width_ = cells_.size();
  for (std::size_t position = 0; position < width_; ++position) {
    const auto [column, added] = columns_.emplace(column_key(cells_[position]), position);
    if (!added) column->second.reset();
  }
}

// The separator is whichever one makes a header of some row.
void CsvReader::find_header(std::span<const std::string_view> required) {
  const std::string_view whole = rest_;
  std::vector<std::string_view> fewest_missing(required.begin(), required.end());
  int likeliest_line = 0;
  for (const char separator : {',', ';', '\t', '|'}) {
    separator_ = separator;
    rest_ = whole;
    next_line_ = 1;
    while (!rest_.empty() && next_line_ <= kLastHeaderLine && read_row()) {
      take_header();
      std::vector<std::string_view> missing;
      for (const auto column : required) {
        if (!columns_.contains(column_key(column))) missing.push_back(column);
      }
      if (missing.empty()) return;
      if (missing.size() < fewest_missing.size()) {
        fewest_missing = missing;
        likeliest_line = row_line_;
      }
    }
  }
  if (likeliest_line == 0) {
    reject("{}: found no header; begin the file with the line {}", file_, fmt::join(required, ","));
  }
  reject("{}, line {}: the header lacks {}; it needs the columns {}", file_, likeliest_line,
         fmt::join(fewest_missing, ", "), fmt::join(required, ","));
}

bool CsvReader::read_row() {
  row_line_ = next_line_;
  const std::string_view window = rest_.substr(0, (kLongestRowKib << 10) + 1);
  std::string_view unread = window;
  auto row = take_csv_row(unread, separator_);
  if (!row) return false;
  const std::size_t length = window.size() - unread.size();
  if (length > kLongestRowKib << 10) {
    reject("{}, line {}: the row is longer than the limit of {} KiB; is it the right file?", file_,
           row_line_, kLongestRowKib);
  }
  rest_.remove_prefix(length);
  cells_ = std::move(row->cells);
  next_line_ += row->lines;
  return true;
}

bool CsvReader::next() {
  while (!rest_.empty()) {
    if (!read_row()) reject("{}, line {}: a quote is never closed; close it", file_, row_line_);
    while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
    if (cells_.size() > width_) {
      reject(
          "{}, line {}: the row has {} and the header {}; remove the extra {}, or quote its cell",
          file_, row_line_, counted(std::ssize(cells_), "cell"), width_,
          separator_ == '\t' ? "tab" : quote({&separator_, 1}));
    }
    if (!cells_.empty()) return true;
  }
  return false;
}

std::string_view CsvReader::text(std::string_view column) const {
  const auto found = columns_.find(column_key(column));
  if (found == columns_.end()) return {};
  if (!found->second) reject("{}: the header has the column {} twice; remove one", file_, column);
  const std::size_t position = *found->second;
  return position < cells_.size() ? cells_[position] : std::string_view();
}

std::int64_t CsvReader::number(std::string_view column, std::int64_t most) const {
  const std::string_view cell = text(column);
  const auto value = whole_number_in(cell);
  if (value && *value >= 0 && *value <= most) return *value;
  reject_cell(column, fmt::format("found {}; write a whole number from 0 to {}{}",
                                  cell.empty() ? "nothing" : quote(cell), most,
                                  value || cell.empty() ? "" : ", in digits alone"));
}

std::int64_t CsvReader::number_or(std::string_view column, std::int64_t most,
                                  std::int64_t if_empty) const {
  return text(column).empty() ? if_empty : number(column, most);
}

void CsvReader::reject_cell(std::string_view column, std::string_view problem) const {
  reject("{}, line {}, column {}: {}", file_, row_line_, column, problem);
}

}  // namespace cellshare
