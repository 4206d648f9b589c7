#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "scheduler/model/labels.hpp"

namespace cellshare {

KeyValues key_values(JsonView map);

// A pod's labels and annotations, either of which may state a key.
struct PodKeys {
  KeyValues labels;
  KeyValues annotations;

  static PodKeys of(JsonView pod);

  // parse(key, text) of the key's value, if it has one. Throws InputError if it has two.
  template <typename Parse>
  auto operator()(std::string_view key, Parse parse) const {
    const auto label = std::ranges::find(labels, key, &KeyValues::value_type::first);
    const auto annotation = std::ranges::find(annotations, key, &KeyValues::value_type::first);
    std::optional<decltype(parse(key, key))> value;
    if (label != labels.end()) value = parse(key, label->second);
    if (annotation != annotations.end()) {
      const auto second = parse(key, annotation->second);
      if (value && *value != second) {
        reject("{} is {} as a label and {} as an annotation; remove one", key, quote(label->second),
               quote(annotation->second));
      }
      value = second;
    }
    return value;
  }

  // The key's text, or empty.
  std::string name(std::string_view key) const;
  // The same after the namespace and a slash.
  std::string scoped(std::string_view ns, std::string_view key) const;
};

bool parse_switch(std::string_view key, std::string_view text);
// A number of a gang's members.
int parse_members(std::string_view key, std::string_view text);

}  // namespace cellshare
