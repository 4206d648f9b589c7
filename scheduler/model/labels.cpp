#include "scheduler/model/labels.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace cellshare {

Labels::Labels(KeyValues pairs) {
  std::ranges::sort(pairs);
  starts_.reserve(pairs.size());
  for (const auto& [key, value] : pairs) {
    starts_.push_back(static_cast<std::uint32_t>(text_.size()));
    text_.append(key).append(1, '\0').append(value).append(1, '\0');
  }
  text_.shrink_to_fit();
}

std::optional<std::string_view> Labels::find(std::string_view key) const {
  const auto text_at = [&](std::size_t start) { return std::string_view(&text_[start]); };
  const auto found = std::ranges::lower_bound(starts_, key, {}, text_at);
  if (found == starts_.end() || text_at(*found) != key) return std::nullopt;
  return text_at(*found + key.size() + 1);
}

bool Requirement::met_by(std::optional<std::string_view> value) const {
  using enum Operator;
  if (test == kExists || test == kDoesNotExist) return value.has_value() == (test == kExists);
  if (test == kIn || test == kNotIn)
    return (value && std::ranges::count(values, *value) > 0) == (test == kIn);
  const auto number = parse_integer(value.value_or(""));
  const auto bound = values.empty() ? std::nullopt : parse_integer(values.front());
  return number && bound && (test == kGt ? *number > *bound : *number < *bound);
}

bool selects(const Selector& selector, const Labels& labels) {
  return std::ranges::all_of(
      selector, [&](const Requirement& each) { return each.met_by(labels.find(each.key)); });
}

}  // namespace cellshare
