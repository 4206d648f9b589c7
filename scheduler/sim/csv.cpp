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
                     std::span<const std::string_view> required)
    : file_(std::move(file)) {
  try {
    rest_ = plain_text(text);
  } catch (const InputError& error) {
    reject("{}: {}", file_, error.what());
  }
  find_header(required);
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
      header_.clear();
      for (const std::string& cell : cells_) header_.push_back(column_key(cell));
      std::vector<std::string_view> missing;
      for (const auto column : required) {
        if (position_of(column) == header_.size()) missing.push_back(column);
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
  auto row = take_csv_row(rest_, separator_);
  if (!row) return false;
  cells_ = std::move(row->cells);
  next_line_ += row->lines;
  return true;
}

bool CsvReader::next() {
  while (!rest_.empty()) {
    if (!read_row()) reject("{}, line {}: a quote is never closed; close it", file_, row_line_);
    while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
    if (cells_.size() > header_.size()) {
      reject(
          "{}, line {}: the row has {} and the header {}; remove the extra {}, or quote its cell",
          file_, row_line_, counted(std::ssize(cells_), "cell"), header_.size(),
          separator_ == '\t' ? "tab" : quote({&separator_, 1}));
    }
    if (!cells_.empty()) return true;
  }
  return false;
}

std::size_t CsvReader::position_of(std::string_view column) const {
  return std::ranges::find(header_, column_key(column)) - header_.begin();
}

std::string_view CsvReader::text(std::string_view column) const {
  const std::size_t position = position_of(column);
  if (position == header_.size()) return {};
  if (std::ranges::count(header_, header_[position]) > 1) {
    reject("{}: the header has the column {} twice; remove one", file_, column);
  }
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
