#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/csv.hpp"

namespace cellshare {

// The rows of a CSV file, as spreadsheets save it, by column name. Every failure is an InputError
// that names the file, the line and the column.
class CsvReader {
 public:
  // The header is the first row that has all the required columns. `text` must outlive the reader.
  CsvReader(std::string_view text, std::string file, std::span<const std::string_view> required,
            std::size_t most_rows);

  // Moves to the next row that is not empty; false at the end.
  bool next();

  // Empty where the file has no such column.
  std::string_view text(std::string_view column) const;
  std::int64_t number(std::string_view column, std::int64_t most) const;
  std::int64_t number_or(std::string_view column, std::int64_t most, std::int64_t if_empty) const;
  int line() const { return row_line_; }

  [[noreturn]] void reject_cell(std::string_view column, std::string_view problem) const;

 private:
  void find_header(std::span<const std::string_view> required);
  void take_header();
  void check_length(std::size_t most_rows) const;
  // False if a quote is not closed within the longest row.
  bool read_row();

  std::string file_;
  std::string_view rest_;
  char separator_ = ',';
  int next_line_ = 1;
  int row_line_ = 0;
  std::unordered_map<std::string, std::optional<std::size_t>> columns_;  // empty if named twice
  std::size_t width_ = 0;
  std::vector<std::string> cells_;
};

}  // namespace cellshare
