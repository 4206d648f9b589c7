#include "config/config.hpp"

#include <fmt/core.h>
#include <yaml-cpp/depthguard.h>

#include <algorithm>

#include "annotations/allocation.hpp"
#include "base/text.hpp"
#include "base/yaml_documents.hpp"
#include "config/cell_reader.hpp"
#include "config/settings_reader.hpp"
#include "topology/model.hpp"

namespace cellshare {
namespace {

// yaml-cpp knows byte order marks and CRLF, but would misread these two.
std::string with_plain_spacing(std::string_view text) {
  const std::string spaced = replaced(text, kNoBreakSpace, " ");
  return spaced.find('\n') == std::string::npos ? replaced(spaced, "\r", "\n") : spaced;
}

void report_syntax_error(const YAML::Exception& error, std::string_view text, Findings& findings) {
  const auto all = lines(text);
  const int at = error.mark.line;
  const auto line = at >= 0 && at < std::ssize(all) ? all[at] : "";
  const auto indentation = line.substr(0, line.find_first_not_of(" \t"));
  if (indentation.find('\t') != std::string_view::npos) {
    return findings.error(at + 1, "this line is indented with a tab", "indent YAML with spaces");
  }
  findings.error(
      at + 1,
      fmt::format("not valid YAML{}: {}", line.empty() ? "" : " at " + quote(trim(line)),
                  error.msg),
      "check the brackets, quotes and indentation up to here, and begin any title with #");
}

std::optional<YAML::Node> load_document(const std::string& text, Findings& findings) {
  std::vector<YAML::Node> documents;
  try {
    documents = yaml_documents(text);
  } catch (const YamlTooLarge& error) {
    findings.error(error.line, error.cause, error.fix);
    return std::nullopt;
  } catch (const YAML::DeepRecursion& error) {
    findings.error(error.mark.line + 1, "the YAML is nested past the parser's limit",
                   "remove levels");
    return std::nullopt;
  } catch (const YAML::Exception& error) {
    report_syntax_error(error, text, findings);
    return std::nullopt;
  }
  std::optional<YAML::Node> found;
  for (const YAML::Node& document : documents) {
    if (document.IsNull()) continue;
    if (found) {
      findings.error(line_of(document), "a second YAML document begins here",
                     "remove the --- line, and keep one cellTypes and one cells");
      break;
    }
    found.emplace(document);
  }
  // Also what a file looks like while it is being saved.
  if (!found) findings.error(0, "the file is empty", "write `cells: []` if that is what you mean");
  return found;
}

// Only a warning, since the cluster may have nodes that the file leaves out.
void compare_guarantees(const Config& config, Findings& findings) {
  const Teams& teams = config.settings.rules.teams;
  if (teams.all.empty() || config.cells.nodes().empty()) return;
  Quota listed{{.share = 0}};
  for (const auto& [node, gpus] : config.cells.nodes()) {
    for (const int gpu : gpus) {
      listed.total.share += kWholeGpu;
      listed.models.try_emplace(model_key(config.cells[gpu].type), GpuLimit{.share = 0})
          .first->second.share += kWholeGpu;
    }
  }
  for (const std::string& excess : unmet_guarantees(teams, listed)) {
    findings.warning(teams.all.front().line,
                     "the teams are guaranteed more than the cells here have: " + excess,
                     "lower the guarantees, unless other nodes have the rest");
  }
}

Config read_document(const YAML::Node& document, Findings& findings) {
  const Fields fields({"the file", line_of(document), document},
                      {"cellTypes", "cells", "scheduler"}, Fields::Unknown::kWarn, findings);
  if (document.IsMap() && !fields.find("cellTypes") && !fields.find("cells") &&
      !fields.find("scheduler")) {
    findings.error(line_of(document), "the file has no cellTypes, cells or scheduler",
                   "give the kubeshare-config.yaml itself, not a manifest that holds it");
  }
  const CellTypes types(fields.find("cellTypes"), findings);
  Config config{read_cells(fields.find("cells"), types, findings), types.model_priorities(),
                read_settings(fields.find("scheduler"), findings)};
  compare_guarantees(config, findings);
  return config;
}

}  // namespace

int Config::priority_of(std::string_view model) const {
  const auto found = model_priorities.find(model_key(model));
  return found == model_priorities.end() ? 0 : found->second;
}

std::string Diagnostic::format(std::string_view file) const {
  return fmt::format("{}{}: {}: {}; {}", file, line > 0 ? fmt::format(":{}", line) : "",
                     is_error ? "error" : "warning", cause, fix);
}

bool ConfigReading::ok() const {
  return std::ranges::none_of(diagnostics, &Diagnostic::is_error);
}

ConfigReading read_config(std::string_view text) {
  Findings findings;
  ConfigReading reading;
  if (const auto document = load_document(with_plain_spacing(text), findings)) {
    reading.config = read_document(*document, findings);
  }
  reading.diagnostics = findings.by_line();
  return reading;
}

}  // namespace cellshare
