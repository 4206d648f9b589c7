#include "topology/model.hpp"

#include "base/text.hpp"

namespace cellshare {

std::string model_key(std::string_view model) {
  std::string key = lower(model);
  std::erase_if(key, [](char c) { return c == ' ' || c == '\t' || c == '-' || c == '_'; });
  return key;
}

bool allows_model(std::span<const std::string> wanted, std::string_view key) {
  bool any_named = false;
  bool named = false;
  for (std::string_view each : wanted) {
    const bool rules_out = each.starts_with('!');
    each.remove_prefix(rules_out ? 1 : 0);
    const bool matches = each.find('*') == each.npos ? each == key : matches_pattern(key, each);
    if (rules_out && matches) return false;
    any_named = any_named || !rules_out;
    named = named || matches;
  }
  return named || !any_named;
}

}  // namespace cellshare
