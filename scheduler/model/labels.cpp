#include "scheduler/model/labels.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace cellshare {
namespace {

std::uint32_t short_hash(std::string_view text) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>{}(text));
}

}  // namespace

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

LabelDigest::LabelDigest(const KeyValues& pairs) {
  hashes_.reserve(pairs.size());
  for (const auto& [key, value] : pairs) hashes_.emplace_back(short_hash(key), short_hash(value));
}

LabelDigest::LabelDigest(const Labels& labels) {
  hashes_.reserve(labels.starts_.size());
  for (const std::uint32_t start : labels.starts_) {
    const std::string_view key = &labels.text_[start];
    hashes_.emplace_back(short_hash(key), short_hash(&labels.text_[start + key.size() + 1]));
  }
}

bool LabelDigest::meets(const Requirement& requirement) const {
  const auto found = std::ranges::find(hashes_, short_hash(requirement.key),
                                       &decltype(hashes_)::value_type::first);
  if (found == hashes_.end()) return requirement.met_by(std::nullopt);
  const auto value = std::ranges::find(requirement.values, found->second, short_hash);
  // No label has a space in its value.
  return requirement.met_by(value == requirement.values.end() ? std::string_view("any other")
                                                              : *value);
}

bool selects(const Selector& selector, const LabelDigest& labels) {
  return std::ranges::all_of(selector, [&](const Requirement& each) { return labels.meets(each); });
}

bool selects(const Selector& selector, const Labels& labels) {
  return std::ranges::all_of(
      selector, [&](const Requirement& each) { return each.met_by(labels.find(each.key)); });
}

}  // namespace cellshare
