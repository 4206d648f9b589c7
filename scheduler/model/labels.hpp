#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cellshare {

using KeyValues = std::vector<std::pair<std::string_view, std::string_view>>;

// Packed into one text, since a node can have hundreds.
class Labels {
 public:
  Labels() = default;
  explicit Labels(KeyValues pairs);

  std::optional<std::string_view> find(std::string_view key) const;

  bool operator==(const Labels&) const = default;

 private:
  friend class LabelDigest;

  std::string text_;                   // each key and value ends with a null
  std::vector<std::uint32_t> starts_;  // of the keys, which are in order
};

// One of a selector's matchExpressions.
struct Requirement {
  enum class Operator { kIn, kNotIn, kExists, kDoesNotExist, kGt, kLt };

  std::string key;
  Operator test = Operator::kIn;
  std::vector<std::string> values;

  bool met_by(std::optional<std::string_view> value) const;

  auto operator<=>(const Requirement&) const = default;
};

// All must be met.
using Selector = std::vector<Requirement>;

// A pod's labels as hashes, in a quarter of the room. That is enough for a label selector.
class LabelDigest {
 public:
  LabelDigest() = default;
  explicit LabelDigest(const KeyValues& pairs);
  explicit LabelDigest(const Labels& labels);

  bool meets(const Requirement& requirement) const;

 private:
  std::vector<std::pair<std::uint32_t, std::uint32_t>> hashes_;  // of each key and its value
};

bool selects(const Selector& selector, const Labels& labels);
bool selects(const Selector& selector, const LabelDigest& labels);

}  // namespace cellshare
