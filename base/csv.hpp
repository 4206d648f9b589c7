#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cellshare {

struct CsvRow {
  std::vector<std::string> cells;  // trimmed; none for a blank line
  int lines = 0;                   // more than one where a quoted cell has line breaks
};

// Takes the first row off the text. Nothing if a quote is never closed.
std::optional<CsvRow> take_csv_row(std::string_view& text, char separator);

// The text as one cell of a comma-separated file.
std::string csv_cell(std::string_view text);
// Likewise, with an apostrophe before what a spreadsheet would take for a formula, number or date.
std::string csv_text_cell(std::string_view text);

}  // namespace cellshare
