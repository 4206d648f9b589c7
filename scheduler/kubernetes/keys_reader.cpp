#include "scheduler/kubernetes/keys_reader.hpp"

#include "base/quantity.hpp"
#include "scheduler/model/pod.hpp"

namespace cellshare {

KeyValues key_values(JsonView map) {
  KeyValues pairs;
  for (const auto& [key, value] : map.members()) pairs.emplace_back(key, value.text());
  return pairs;
}

PodKeys PodKeys::of(JsonView pod) {
  return {key_values(pod["metadata"]["labels"]), key_values(pod["metadata"]["annotations"])};
}

std::string PodKeys::name(std::string_view key) const {
  const auto parse = [](std::string_view each, std::string_view text) {
    if (text.size() > 253) reject("{} is {}; use at most 253 characters", each, quote(text));
    return trim(text);
  };
  return std::string((*this)(key, parse).value_or(""));
}

std::string PodKeys::scoped(std::string_view ns, std::string_view key) const {
  const std::string text = name(key);
  return text.empty() ? text : fmt::format("{}/{}", ns, text);
}

bool parse_switch(std::string_view key, std::string_view text) {
  if (lower(text) != "true" && lower(text) != "false")
    reject(R"({} is {}; write "true" or "false")", key, quote(text));
  return lower(text) == "true";
}

int parse_members(std::string_view key, std::string_view text) {
  const auto members = parse_quantity(text);
  if (!members || !members->exact || members->value < 1 || members->value > Gang::kLargest) {
    reject("{} is {}; write a number of pods from 1 to {}", key, quote(text), Gang::kLargest);
  }
  return static_cast<int>(members->value);
}

}  // namespace cellshare
