#include <fmt/format.h>

#include <algorithm>

#include "base/file.hpp"
#include "base/json_writer.hpp"
#include "base/text.hpp"
#include "cli/inspect.hpp"
#include "config/cluster_names.hpp"
#include "config/drawing.hpp"
#include "scheduler/doctor/survey.hpp"
#include "scheduler/inspect/manifest.hpp"
#include "scheduler/report/wording.hpp"

namespace cellshare {
namespace {

constexpr std::size_t kSmiLimitMib = 2;  // `nvidia-smi -q` prints some 12 KiB for each GPU

struct ConfigCommand : ClusterCommand {
  bool against_cluster = false;
  std::vector<std::string> group_by;
  std::vector<std::string> sources;
};

void print_verdict(const ConfigReading& reading, const std::string& file, std::FILE* report) {
  Screen screen(false);
  for (const Diagnostic& each : reading.diagnostics) screen.line(each.format(file));
  const auto errors = std::ranges::count_if(reading.diagnostics, &Diagnostic::is_error);
  if (errors > 0) screen.line("not valid: " + counted(errors, "error"));
  fmt::print(report, "{}", screen.text());
}

std::string verdict_as_json(const ConfigReading& reading) {
  auto findings = OrderedJson::array();
  for (const Diagnostic& each : reading.diagnostics) {
    findings.push_back({{"severity", each.is_error ? "error" : "warning"},
                        {"line", each.line},
                        {"cause", each.cause},
                        {"fix", each.fix}});
  }
  return dump_json({{"valid", reading.ok()}, {"findings", findings}});
}

// Failed GPUs count, since they may be mended.
Quota gpus_of(const Ledger& ledger) {
  Quota all{{0, 0}};
  for (const Node& node : ledger.nodes()) {
    for (const Device& gpu : node.gpus()) {
      GpuLimit& of_model =
          all.models.try_emplace(ledger.models()[gpu.model], GpuLimit{0, 0}).first->second;
      for (GpuLimit* sum : {&all.total, &of_model}) {
        sum->share += gpu.part;
        sum->bytes += gpu.memory_bytes;
      }
    }
  }
  return all;
}

void compare_teams(Snapshot& snapshot, ConfigReading& reading) {
  const Teams& teams = reading.config.settings.rules.teams;
  if (teams.all.empty()) return;
  for (const std::string& excess :
       unmet_guarantees(teams, gpus_of(snapshot.cluster.engine()->ledger()))) {
    reading.diagnostics.push_back(
        {.line = teams.all.front().line,
         .cause = "the teams are guaranteed more than the cluster has: " + excess,
         .fix = "lower the guarantees, or add nodes"});
  }
}

void compare_names(Snapshot& snapshot, ConfigReading& reading) {
  const Rules& rules = reading.config.settings.rules;
  if (rules.quotas.empty() && rules.teams.all.empty()) return;
  const auto found = std::back_inserter(reading.diagnostics);
  std::ranges::move(missing_models(rules, gpus_of(snapshot.cluster.engine()->ledger())), found);
  try {
    std::set<std::string> namespaces;
    snapshot.remote.list("/api/v1/namespaces", "", [&](JsonView each) {
      namespaces.insert(each["metadata"]["name"].string());
    });
    std::ranges::move(missing_namespaces(rules, namespaces), found);
  } catch (const Forbidden&) {
    reading.diagnostics.push_back({.is_error = false,
                                   .cause = "the namespaces of quotas and teams are not checked",
                                   .fix = "ask for permission to list namespaces"});
  }
}

void compare_with_cluster(Snapshot& snapshot, ConfigReading& reading) {
  snapshot.cluster.set_config(std::make_shared<const Config>(reading.config));
  const Survey survey = survey_nodes(snapshot);
  for (const auto& [cause, fix] : survey.mismatches) {
    reading.diagnostics.push_back({.cause = cause, .fix = fix.empty() ? "correct the node" : fix});
  }
  compare_teams(snapshot, reading);
  compare_names(snapshot, reading);
  if (!survey.unlisted.empty()) {
    reading.diagnostics.push_back({.is_error = false,
                                   .cause = "it leaves out " + name_some(survey.unlisted),
                                   .fix = "list each node that belongs in a rack or another cell"});
  }
}

void validate_config(const ConfigCommand& options) {
  const std::string& path = options.cluster.config;
  if (path.empty() && !options.against_cluster) throw CLI::RequiredError("A file, or --cluster,");
  std::optional<Snapshot> snapshot;
  if (options.against_cluster) snapshot.emplace(options.cluster);
  if (path.empty()) snapshot->find_installation();
  const auto file = snapshot ? find_config(*snapshot)
                             : std::pair(name_in_messages(path), read_file(path, kConfigLimitMib));
  if (!file) reject("no installed chart has a cell file; name the file to check");
  ConfigReading reading = read_config(file->second);
  if (snapshot && reading.ok()) compare_with_cluster(*snapshot, reading);
  if (options.json()) {
    fmt::print("{}\n", verdict_as_json(reading));
  } else {
    print_verdict(reading, file->first, stdout);
    const auto& cells = reading.config.cells;
    if (reading.ok())
      fmt::print("valid: {}\n", cells.nodes().empty() ? "it lists no cells" : summarize(cells));
  }
  if (!reading.ok()) throw CLI::RuntimeError(1);
}

void show_config(const ConfigCommand& options) {
  const std::string& path = options.cluster.config;
  const ConfigReading reading = read_config(read_file(path, kConfigLimitMib));
  print_verdict(reading, name_in_messages(path), stderr);
  if (!reading.ok()) throw CLI::RuntimeError(1);
  fmt::print("{}{}\n", draw_tree(reading.config), summarize(reading.config.cells));
}

ConfigDraft draft_from_files(const std::vector<std::string>& sources) {
  ConfigDraft draft;
  for (const std::string& source : sources) {
    const auto equals = source.find('=');
    const bool named = equals != std::string::npos;
    const std::string name = lower(named ? source.substr(0, equals) : host_name());
    const std::string file = named ? source.substr(equals + 1) : source;
    if (std::ranges::count(draft.nodes, name, &ConfigDraft::Node::name) > 0)
      reject("two files are for the node {}; write --from NODE=FILE for each", quote(name));
    if (!named)
      draft.remarks.emplace_back(
          "The node is named after this host; correct its cellId if that is wrong.");
    const std::string text = read_file(file, kSmiLimitMib);
    try {
      draft.nodes.push_back({name, read_smi_models(text)});
    } catch (const InputError& error) {
      reject("{}: {}", name_in_messages(file), error.what());
    }
  }
  return draft;
}

void init_config(const ConfigCommand& options) {
  ConfigDraft draft = draft_from_files(options.sources);
  if (options.sources.empty()) {
    Remote remote(kube::find_access(options.cluster.kubeconfig, options.cluster.context));
    draft = draft_from_cluster(remote, options.group_by);
  }
  const std::string text = generate_config(std::move(draft));
  fmt::print("{}", options.json() ? yaml_as_json(text) + '\n' : text);
}

}  // namespace

void add_config_command(CLI::App& app) {
  CLI::App& config = *app.add_subcommand("config", "Write, check or draw a kubeshare-config.yaml");
  config.require_subcommand(1);
  const auto options = std::make_shared<ConfigCommand>();
  const auto add = [&](const char* name, const char* description, auto* action) -> CLI::App& {
    return *config.add_subcommand(name, description)->callback([options, action] {
      action(*options);
    });
  };
  constexpr const char* kFileHelp = "The cell file, or - for standard input";

  CLI::App& init =
      add("init", "Print a file for the cluster's nodes, or for nvidia-smi's output", init_config);
  add_cluster_options(init, *options, "Has no effect, since nodes have none");
  auto* from = init.add_option("--from", options->sources,
                               "Offline, from a node's `nvidia-smi -L`; - for standard input")
                   ->type_name("[NODE=]FILE");
  init.add_option("--group-by", options->group_by,
                  "Node labels, outermost first (default: the zone, and any named rack)")
      ->type_name("LABEL")
      ->delimiter(',')
      ->excludes(from);

  CLI::App& validate =
      add("validate", "Report every mistake, with its line, cause and fix", validate_config);
  validate.add_option("file,--config", options->cluster.config, kFileHelp);
  validate.add_flag("--cluster", options->against_cluster,
                    "Also against the real nodes; the file is then the chart's unless given");
  add_cluster_options(validate, *options, "The chart's, if there are several");

  add("show", "Draw the tree of cells and GPUs", show_config)
      .add_option("file", options->cluster.config, kFileHelp)
      ->required();
}

}  // namespace cellshare
