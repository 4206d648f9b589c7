#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cellshare {

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::string replaced(std::string_view text, std::string_view from, std::string_view to);

// In any letter case, with * in the pattern for any text.
bool matches_pattern(std::string_view text, std::string_view pattern);

// Text copied from a web page has these where the original had spaces.
inline constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

// The trimmed pieces between any of the separators, without the empty ones.
std::vector<std::string_view> tokens(std::string_view text, std::string_view separators = " \t");

// Every line, so that a line's position gives its number. Accepts LF, CRLF and CR.
std::vector<std::string_view> lines(std::string_view text);

std::optional<std::int64_t> parse_integer(std::string_view text);
// Also "2.0", as scripts and spreadsheets write it; not "2.000", which may mean thousands.
std::optional<std::int64_t> parse_whole_number(std::string_view text);
std::optional<double> parse_real(std::string_view text);

// Users' text as it may appear in a message: in quotes, shortened, on one line.
std::string quote(std::string_view text);

// "1 node", "2 nodes".
std::string counted(std::int64_t count, std::string_view noun);

// A table in columns, the first set left and the others right.
std::string aligned(const std::vector<std::vector<std::string>>& rows);

// The known name that `typed` is probably a misspelling of.
std::optional<std::string_view> closest(std::string_view typed,
                                        std::span<const std::string_view> known);

// Lets a map with string keys be searched with a string_view.
struct StringHash {
  using is_transparent = void;
  std::size_t operator()(std::string_view text) const noexcept {
    return std::hash<std::string_view>{}(text);
  }
};

}  // namespace cellshare
