#include "config/yaml_fields.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace cellshare {
namespace {

constexpr int kMostMerges = 32;
constexpr std::size_t kMostFindings = 1000;  // errors, and as many warnings

void collect_entries(const YAML::Node& mapping, std::string_view what, bool merged,
                     int& merges_left, std::map<std::string, int>& lines_by_key,
                     std::vector<YamlEntry>& entries, Findings& findings) {
  std::vector<YAML::Node> merges;
  for (const auto& pair : mapping) {
    const std::string key(trim(pair.first.Scalar()));
    const int line = line_of(pair.first);
    if (key == "<<") {
      if (!pair.second.IsSequence()) merges.push_back(pair.second);
      for (std::size_t i = 0; pair.second.IsSequence() && i < pair.second.size(); ++i) {
        merges.push_back(pair.second[i]);
      }
    } else if (const auto [first, added] = lines_by_key.emplace(key, line); added) {
      entries.push_back({key, line, pair.second});
    } else if (!merged) {
      findings.error(
          line, fmt::format("{} is in {} twice, first on line {}", quote(key), what, first->second),
          "remove or rename one");
    }
  }
  for (const YAML::Node& source : merges) {
    if (!source.IsMap() || --merges_left < 0) {
      findings.error(line_of(mapping), fmt::format("<< in {} cannot be merged", what),
                     fmt::format("merge mappings only, and at most {}", kMostMerges));
      return;
    }
    collect_entries(source, what, true, merges_left, lines_by_key, entries, findings);
  }
}

}  // namespace

void Findings::error(int line, std::string cause, std::string fix) {
  add({true, line, std::move(cause), std::move(fix)});
}

void Findings::warning(int line, std::string cause, std::string fix) {
  add({false, line, std::move(cause), std::move(fix)});
}

void Findings::add(Diagnostic diagnostic) {
  // Warnings must not crowd out the error that makes the file invalid.
  std::size_t& count = diagnostic.is_error ? errors_ : warnings_;
  if (count > kMostFindings || seen_.contains({diagnostic.line, diagnostic.cause})) return;
  if (++count > kMostFindings) {
    diagnostic.cause = fmt::format("there are more than {} of these findings", kMostFindings);
    diagnostic.fix = "mend those that are listed, and check again";
  }
  seen_.emplace(diagnostic.line, diagnostic.cause);
  found_.push_back(std::move(diagnostic));
}

std::vector<Diagnostic> Findings::by_line() const {
  auto sorted = found_;
  std::ranges::stable_sort(sorted, {}, &Diagnostic::line);
  return sorted;
}

int line_of(const YAML::Node& node) {
  return node.Mark().line + 1;
}

std::vector<YamlEntry> entries_of(const YamlEntry& mapping, Findings& findings) {
  std::vector<YamlEntry> entries;
  if (mapping.value.IsMap()) {
    int merges_left = kMostMerges;
    std::map<std::string, int> lines_by_key;
    collect_entries(mapping.value, mapping.key, false, merges_left, lines_by_key, entries,
                    findings);
  } else if (!mapping.value.IsNull()) {
    findings.error(mapping.line, fmt::format("{} is not a mapping", mapping.key),
                   "write `key: value` lines in it, with a space after each colon");
  }
  return entries;
}

Fields::Fields(const YamlEntry& mapping, std::initializer_list<std::string_view> known,
               Unknown unknown, Findings& findings)
    : findings_(findings), line_(mapping.line) {
  for (const YamlEntry& entry : entries_of(mapping, findings)) {
    const auto* exact = std::ranges::find(known, entry.key);
    const auto meant = exact != known.end() ? *exact : closest(entry.key, known);
    const auto cause = exact != known.end()
                           ? ""
                           : fmt::format("{} is not a key of {}", quote(entry.key), mapping.key);
    if (!meant) {
      const auto fix = std::ranges::count(kSchedulerKeys, entry.key) > 0
                           ? "it does nothing here; indent it one level under `scheduler:`"
                           : fmt::format("remove it, or use one of {}", fmt::join(known, ", "));
      unknown == Unknown::kError ? findings.error(entry.line, cause, fix)
                                 : findings.warning(entry.line, cause, fix);
      continue;
    }
    // A typo stands in for the key, so that it is one mistake and not also a missing key.
    const bool added = entries_.emplace(*meant, entry).second;
    if (lower(entry.key) != lower(*meant)) {
      findings.error(entry.line, cause, fmt::format("write {}", *meant));
    } else if (!added) {
      findings.error(entry.line, fmt::format("{} is in {} twice", *meant, mapping.key),
                     "remove one");
    } else if (unknown == Unknown::kError && entry.value.IsNull()) {
      findings.warning(entry.line,
                       fmt::format("{} in {} has no value, and so is ignored", *meant, mapping.key),
                       "give it a value, or remove it");
    }
  }
}

void Fields::doubt_if_tiny(std::string_view key, std::int64_t bytes) const {
  if (bytes <= 0 || bytes >= kMiB) return;
  const std::string typed = text(key).value_or("");
  findings_.warning(
      line(key),
      fmt::format("{} is {}, which is only {}", key, quote(typed), counted(bytes, "byte")),
      parse_real(typed) ? fmt::format("add a unit, as in {0}Gi or {0}Mi", typed)
                        : "write it in Gi or Mi");
}

const YamlEntry* Fields::find(std::string_view key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() || found->second.value.IsNull() ? nullptr : &found->second;
}

int Fields::line(std::string_view key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? line_ : found->second.line;
}

void Fields::wrong(std::string_view key, std::string fix) const {
  const YAML::Node& value = find(key)->value;
  const std::string shown = value.IsScalar() ? quote(value.Scalar())
                            : value.IsMap()  ? "a mapping"
                                             : "a list";
  findings_.error(line(key), fmt::format("{} is {}", key, shown), std::move(fix));
}

std::optional<std::string> Fields::text(std::string_view key) const {
  const YamlEntry* entry = find(key);
  if (entry == nullptr) return std::nullopt;
  if (!entry->value.IsScalar()) {
    wrong(key, "write a single value");
    return std::nullopt;
  }
  const std::string typed(trim(entry->value.Scalar()));
  if (typed.starts_with("\u201c") || typed.starts_with("\u2018")) {
    wrong(key, "replace the curly quotes with straight ones");
  }
  return typed;
}

std::optional<std::vector<std::string>> Fields::names(std::string_view key) const {
  constexpr std::size_t kMostNames = 10'000;
  const YamlEntry* entry = find(key);
  if (entry == nullptr) return std::nullopt;
  if (entry->value.IsScalar()) return std::vector{std::string(trim(entry->value.Scalar()))};
  std::vector<std::string> names;
  const bool is_list = entry->value.IsSequence() && entry->value.size() <= kMostNames;
  for (const YAML::Node& item : is_list ? entry->value : YAML::Node()) {
    if (item.IsScalar()) names.emplace_back(trim(item.Scalar()));
  }
  if (is_list && names.size() == entry->value.size()) return names;
  wrong(key, fmt::format("write a list of at most {} names, such as [\"one\", \"another\"]",
                         kMostNames));
  return std::nullopt;
}

std::optional<int> Fields::number(std::string_view key, int lowest, int highest) const {
  const auto typed = text(key);
  if (!typed) return std::nullopt;
  const auto value = parse_whole_number(*typed);
  if (value && *value >= lowest && *value <= highest) return static_cast<int>(*value);
  wrong(key, fmt::format("write a whole number from {} to the limit of {}", lowest, highest));
  return std::nullopt;
}

std::optional<bool> Fields::flag(std::string_view key) const {
  const auto typed = text(key);
  if (!typed) return std::nullopt;
  if (bool value = false; YAML::convert<bool>::decode(YAML::Node(lower(*typed)), value)) {
    return value;
  }
  wrong(key, "write true or false");
  return std::nullopt;
}

std::optional<int> Fields::choice(std::string_view key,
                                  std::initializer_list<std::string_view> choices) const {
  const auto typed = text(key);
  if (!typed) return std::nullopt;
  const auto* found = std::ranges::find(choices, lower(*typed));
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  wrong(key, fmt::format("write one of {}", fmt::join(choices, ", ")));
  return std::nullopt;
}

}  // namespace cellshare
