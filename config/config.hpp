#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "annotations/keys.hpp"
#include "config/settings.hpp"
#include "topology/cell_tree.hpp"
#include "topology/matrix_reader.hpp"

namespace cellshare {

inline constexpr std::size_t kConfigLimitMib = 4;

// What is under the file's `scheduler` key.
struct Settings {
  Rules rules;
  std::string topology_annotation{keys::kTopology};
  MatrixNumbers matrix_numbers = MatrixNumbers::kScores;
  UsageSettings usage;
  std::vector<std::string> excluded_gpus{"*Display*"};  // patterns of models and UUIDs
};

// A checked kubeshare-config.yaml.
struct Config {
  CellTree cells;
  std::map<std::string, int> model_priorities;  // by model key
  Settings settings;

  int priority_of(std::string_view model) const;
};

struct Diagnostic {
  bool is_error = true;
  int line = 0;  // from 1; 0 for the file as a whole
  std::string cause;
  std::string fix;

  // "FILE:4: error: CAUSE; FIX"
  std::string format(std::string_view file) const;
};

struct ConfigReading {
  Config config;                        // usable only if ok()
  std::vector<Diagnostic> diagnostics;  // by line

  bool ok() const;
};

// Finds every mistake in one pass.
ConfigReading read_config(std::string_view text);

}  // namespace cellshare
