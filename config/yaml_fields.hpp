#pragma once

#include <yaml-cpp/yaml.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"

namespace cellshare {

// Collects a file's mistakes. One that an alias repeats is kept once.
class Findings {
 public:
  void error(int line, std::string cause, std::string fix);
  void warning(int line, std::string cause, std::string fix);
  std::vector<Diagnostic> by_line() const;

 private:
  void add(Diagnostic diagnostic);

  std::vector<Diagnostic> found_;
  std::set<std::pair<int, std::string>> seen_;
  std::size_t errors_ = 0;
  std::size_t warnings_ = 0;
};

struct YamlEntry {
  std::string key;
  int line = 0;
  YAML::Node value;
};

inline const std::initializer_list<std::string_view> kSchedulerKeys{
    "policy",      "gangTimeout",         "queue", "quotas",     "topology",      "usage",
    "excludeGpus", "evictFromFailedGpus", "teams", "minRuntime", "evictIdleAfter"};

int line_of(const YAML::Node& node);

// A mapping's entries with `<<` merges applied.
std::vector<YamlEntry> entries_of(const YamlEntry& mapping, Findings& findings);

// A mapping with known keys, which match in any letter case. Getters report a wrong value, and give
// nothing for it.
class Fields {
 public:
  // KubeShare ignores keys that it doesn't know, so in its sections only a likely typo is an error.
  enum class Unknown { kWarn, kError };

  Fields(const YamlEntry& mapping, std::initializer_list<std::string_view> known, Unknown unknown,
         Findings& findings);

  // Null if the key is absent or has no value.
  const YamlEntry* find(std::string_view key) const;
  int line(std::string_view key) const;

  std::optional<std::string> text(std::string_view key) const;
  // One name stands for a list of it.
  std::optional<std::vector<std::string>> names(std::string_view key) const;
  std::optional<int> number(std::string_view key, int lowest, int highest) const;
  std::optional<bool> flag(std::string_view key) const;
  // The position of the value among the choices.
  std::optional<int> choice(std::string_view key,
                            std::initializer_list<std::string_view> choices) const;
  // Reports that the key's value is not what `fix` asks for.
  void wrong(std::string_view key, std::string fix) const;
  // Warns of an amount of memory that must have lost its unit.
  void doubt_if_tiny(std::string_view key, std::int64_t bytes) const;

 private:
  Findings& findings_;
  int line_;
  std::map<std::string_view, YamlEntry> entries_;
};

}  // namespace cellshare
