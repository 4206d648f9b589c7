#include "base/csv.hpp"

#include <csv.h>
#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "base/text.hpp"

namespace cellshare {
namespace {

struct OpenRow {
  CsvRow row;
  bool ended = false;
};

void add_cell(void* bytes, std::size_t size, void* open) {
  const std::string_view cell(static_cast<const char*>(bytes), size);
  static_cast<OpenRow*>(open)->row.cells.emplace_back(trim(replaced(cell, kNoBreakSpace, " ")));
}

void end_row(int /*terminator*/, void* open) {
  static_cast<OpenRow*>(open)->ended = true;
}

// With its line break.
std::string_view take_line(std::string_view& text) {
  const auto end = std::min(text.find_first_of("\r\n"), text.size());
  const auto line = text.substr(0, end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
  text.remove_prefix(line.size());
  return line;
}

bool is_read_as_text(std::string_view cell) {
  if (cell.empty()) return true;
  const std::string text = lower(cell);
  const std::string word = text.substr(0, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
  if (word.empty() || text == "true" || text == "false") return false;
  // "mar-1" and "sept2" are dates.
  const auto is_its_month = [&](std::string_view month) { return month.starts_with(word); };
  return word.size() < 3 || word == text ||
         text.find_first_not_of("0123456789-./, ", word.size()) != std::string::npos ||
         std::ranges::none_of(tokens("january february march april may june july august september "
                                     "october november december"),
                              is_its_month);
}

}  // namespace

std::optional<CsvRow> take_csv_row(std::string_view& text, char separator) {
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> release(&parser, csv_free);
  csv_set_delim(&parser, separator);
  OpenRow open;
  // A line at a time, since libcsv counts none.
  while (!open.ended && !text.empty()) {
    const std::string_view line = take_line(text);
    ++open.row.lines;
    if (csv_parse(&parser, line.data(), line.size(), add_cell, end_row, &open) != line.size())
      return std::nullopt;
    // A stray quote is forgiven within a line, but must not swallow the rows below.
    csv_set_opts(&parser, CSV_REPALL_NL | CSV_STRICT | CSV_STRICT_FINI);
  }
  if (csv_fini(&parser, add_cell, end_row, &open) != 0) return std::nullopt;
  return std::move(open.row);
}

std::string csv_cell(std::string_view text) {
  if (text.find_first_of(",\"\r\n") == std::string_view::npos) return std::string(text);
  return fmt::format("\"{}\"", replaced(text, "\"", "\"\""));
}

std::string csv_text_cell(std::string_view text) {
  return is_read_as_text(text) ? csv_cell(text) : csv_cell(fmt::format("'{}", text));
}

}  // namespace cellshare
