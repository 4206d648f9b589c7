#include "cli/inspect.hpp"
#include "scheduler/hours/gpu_hours.hpp"

namespace cellshare {
namespace {

struct ReportCommand : ClusterCommand {
  HoursOptions hours;
};

GpuHours read_installed_hours(const InspectOptions& cluster, const HoursOptions& options) {
  std::optional<Snapshot> snapshot;
  PrometheusAccess access;
  try {
    snapshot.emplace(cluster).find_installation();
  } catch (const InputError& error) {
    reject("give --prometheus URL, since the chart's cannot be looked up: {}", error.what());
  }
  if (snapshot->installation) access = snapshot->installation->prometheus(snapshot->remote);
  if (access.url.empty())
    reject("the report needs Prometheus; give --prometheus URL, or set the chart's prometheus.url");
  return read_gpu_hours(access, options);
}

void run_report(ReportCommand options) {
  options.hours.ns = options.cluster.ns;
  const GpuHours hours = options.cluster.prometheus.url.empty()
                             ? read_installed_hours(options.cluster, options.hours)
                             : read_gpu_hours(options.cluster.prometheus, options.hours);
  if (options.json()) return fmt::print("{}\n", write_gpu_hours(hours));
  if (options.output == "csv") {
    print_notes(hours.missing);
    return fmt::print("{}", write_gpu_hours_csv(hours));
  }
  Screen screen = terminal_screen();
  draw_gpu_hours(hours, screen);
  fmt::print("{}", screen.text());
}

}  // namespace

void add_report_command(CLI::App& app) {
  const auto options = std::make_shared<ReportCommand>();
  CLI::App& command = *app.add_subcommand(
      "report", "Show GPU hours booked and used, idle pods, and the requests that would do");
  add_duration_option(command, "--since", options->hours.since,
                      "How far back to look (default 30d)");
  command.add_option("--by", options->hours.by, "What to add the hours up by")
      ->transform(CLI::IsMember({"team", "namespace", "model", "pod"}, CLI::ignore_case))
      ->capture_default_str();
  add_duration_option(command, "--idle-for", options->hours.idle_for,
                      "List the pods that have been idle this long (default 15m)");
  add_cluster_options(command, *options, "Count only this namespace", {"table", "json", "csv"});
  add_prometheus_options(command, options->cluster.prometheus);
  command.callback([options] { run_report(*options); });
}

}  // namespace cellshare
