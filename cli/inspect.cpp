#include "cli/inspect.hpp"

#include "scheduler/doctor/doctor.hpp"
#include "scheduler/inspect/explain.hpp"
#include "scheduler/inspect/status.hpp"

namespace cellshare {
namespace {

struct InspectCommand : ClusterCommand {
  std::vector<std::string> subject;
  std::string file;
  bool all_nodes = false;
  std::optional<std::string> probe;
  std::string hand_over;
};

void run_status(const InspectCommand& options) {
  Snapshot snapshot(options.cluster);
  snapshot.read_everything();
  const Overview overview = take_status(snapshot);
  print_notes(snapshot);
  if (options.json()) return fmt::print("{}\n", write_overview(overview));
  Screen screen = terminal_screen();
  draw_overview(overview, screen);
  fmt::print("{}", screen.text());
}

void run_explain(const InspectCommand& options) {
  if (options.subject.empty() && options.file.empty())
    throw CLI::RequiredError("A pod's name, or -f FILE,");
  Snapshot snapshot(options.cluster);
  const auto explanations =
      options.file.empty()
          ? explain_pods(snapshot, fmt::format("{}", fmt::join(options.subject, "/")),
                         options.all_nodes || options.json())
          : explain_manifest(snapshot, options.file);
  print_notes(snapshot);
  Screen screen = terminal_screen();
  for (const Explanation& each : explanations) {
    if (options.json()) {
      fmt::print("{}\n", write_explanation(each));
      continue;
    }
    if (!screen.text().empty()) screen.line();
    draw_explanation(each, options.all_nodes, screen);
  }
  fmt::print("{}", screen.text());
}

void run_doctor(const InspectCommand& options) {
  const auto findings = examine(options.cluster, options.probe, options.hand_over);
  Screen screen = terminal_screen();
  draw_findings(findings, screen);
  fmt::print("{}", options.json() ? write_findings(findings) + '\n' : screen.text());
  if (any_failed(findings)) throw CLI::RuntimeError(1);
}

}  // namespace

void add_inspect_commands(CLI::App& app) {
  const auto options = std::make_shared<InspectCommand>();
  const auto add = [&](const char* name, const char* description, const char* namespace_help,
                       auto* action) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, description);
    add_cluster_options(command, *options, namespace_help);
    command
        .add_option("--config", options->cluster.config,
                    "A cell file, in place of the installed chart's")
        ->envname("CELLSHARE_CONFIG");
    add_prometheus_options(command, options->cluster.prometheus);
    return *command.callback([options, action] { action(*options); });
  };
  add("status", "Show each GPU's bookings and use, and the waiting pods",
      "List only this namespace's pods", run_status);
  CLI::App& explain = add("explain", "Say why a pod waits, or why it is where it is",
                          "The pod's namespace", run_explain);
  auto* pod =
      explain
          .add_option("pod", options->subject,
                      "POD, NAMESPACE/POD, or a Deployment, Job or StatefulSet, as in job/NAME")
          ->expected(1, 2);
  explain
      .add_option("-f,--filename", options->file,
                  "A dry run of the pods in a manifest; - for standard input")
      ->excludes(pod);
  explain.add_flag("--all", options->all_nodes,
                   "List every node that is ruled out, and each waiting pod of a workload");
  CLI::App& doctor =
      add("doctor", "Check each link of the chain, and give the fix for a broken one",
          "Where to try the webhook, with a dry run", run_doctor);
  doctor
      .add_option("--hand-over", options->hand_over,
                  "Say which pods must end before this node goes to or from the vendor's plugin")
      ->type_name("NODE");
  doctor
      .add_option_function<std::string>(
          "--probe", [options](const std::string& node) { options->probe = node; },
          "Start a small pod on this node, or on each GPU node, and see that it gets its GPU")
      ->type_name("[NODE]")
      ->expected(0, 1);
}

}  // namespace cellshare
