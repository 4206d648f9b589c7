#include "base/quantity.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "base/text.hpp"

namespace cellshare {
namespace {

using Wide = __int128_t;
constexpr std::string_view kNumeral = "0123456789.";

struct Multiplier {
  int tens = 0;
  int twos = 0;
};

std::optional<Multiplier> read_suffix(std::string_view suffix) {
  constexpr std::string_view kDecimal = "num kMGTPE";
  constexpr std::string_view kBinary = "KMGTPE";
  if (suffix.empty()) return Multiplier{};
  if (const auto at = kDecimal.find(suffix[0]); suffix.size() == 1 && at != std::string::npos) {
    return Multiplier{.tens = 3 * (static_cast<int>(at) - 3)};
  }
  if (const auto at = kBinary.find(suffix[0]); suffix.substr(1) == "i" && at != std::string::npos) {
    return Multiplier{.twos = 10 * (static_cast<int>(at) + 1)};
  }
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  const bool plus = suffix.substr(1).starts_with('+') && suffix.find('-') == std::string::npos;
  const auto exponent = parse_integer(suffix.substr(plus ? 2 : 1));
  if (!exponent || *exponent < -30 || *exponent > 30) return std::nullopt;
  return Multiplier{.tens = static_cast<int>(*exponent)};
}

}  // namespace

std::optional<Quantity> parse_quantity(std::string_view text, std::int64_t scale) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto numeral = text.substr(0, text.find_first_not_of(kNumeral));
  auto multiplier = read_suffix(text.substr(numeral.size()));
  const auto points = std::ranges::count(numeral, '.');
  if (!multiplier || points > 1 || std::ssize(numeral) == points || numeral.size() > 30) {
    return std::nullopt;
  }

  Wide value = 0;
  bool after_point = false;
  for (const char digit : numeral) {
    if (digit == '.') {
      after_point = true;
      continue;
    }
    value = value * 10 + (digit - '0');
    if (after_point) --multiplier->tens;
  }
  const auto overflows = [&](Wide factor) { return __builtin_mul_overflow(value, factor, &value); };
  if (overflows(scale) || overflows(Wide{1} << multiplier->twos)) return std::nullopt;
  bool exact = true;
  for (int i = 0; i < std::abs(multiplier->tens); ++i) {
    if (multiplier->tens < 0) {
      exact = exact && value % 10 == 0;
      value /= 10;
    } else if (overflows(10)) {
      return std::nullopt;
    }
  }
  if (!exact) ++value;
  if (value > std::numeric_limits<std::int64_t>::max()) return std::nullopt;
  return Quantity{static_cast<std::int64_t>(value), exact};
}

std::optional<std::chrono::milliseconds> parse_duration(std::string_view text) {
  constexpr std::int64_t kYear = 365LL * 24 * 3'600'000;
  text = trim(text);
  if (text.empty()) return std::nullopt;
  std::int64_t total = 0;
  while (!text.empty()) {
    const auto numeral = text.substr(0, text.find_first_not_of(kNumeral));
    text.remove_prefix(numeral.size());
    const auto unit = text.substr(0, text.find_first_of(kNumeral));
    text.remove_prefix(unit.size());
    const std::int64_t scale = unit == "ms"  ? 1
                               : unit == "s" ? 1000
                               : unit == "m" ? 60'000
                               : unit == "h" ? 3'600'000
                               : unit == "d" ? 86'400'000
                                             : 0;
    const auto part = parse_quantity(numeral, scale);
    if (scale == 0 || !part || part->value > kYear - total) return std::nullopt;
    total += part->value;
  }
  return std::chrono::milliseconds(total);
}

std::string format_bytes(std::int64_t bytes) {
  if (bytes < kMiB) return std::to_string(bytes);
  if (bytes < kGiB) return fmt::format("{}Mi", bytes / kMiB);
  // A share's bytes are rounded down, and a tenth of 16Gi should still read 1.6Gi.
  return format_milli((bytes / 1024 + 1) * 100 / kMiB * 10) + "Gi";
}

std::string format_milli(std::int64_t milli) {
  std::string text = fmt::format("{}{}.{:03}", milli < 0 ? "-" : "", std::abs(milli / 1000),
                                 std::abs(milli % 1000));
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace cellshare
