#pragma once

#include <spdlog/spdlog.h>
#include <unistd.h>

#include "cli/options.hpp"
#include "scheduler/inspect/snapshot.hpp"
#include "scheduler/report/screen.hpp"

// What the commands that read a cluster share.
namespace cellshare {

struct ClusterCommand {
  InspectOptions cluster;
  std::string output = "table";

  bool json() const { return output == "json"; }
};

inline void add_cluster_options(CLI::App& command, ClusterCommand& options,
                                const char* namespace_help,
                                const std::vector<std::string>& formats = {"table", "json"}) {
  command.add_option("--kubeconfig", options.cluster.kubeconfig,
                     "Default: $KUBECONFIG, or ~/.kube/config");
  command.add_option("--context", options.cluster.context,
                     "The kubeconfig's context, if not the current one");
  command.add_option("-n,--namespace", options.cluster.ns, namespace_help);
  add_output_option(command, options.output, formats);
  // The result says what the server would log.
  command.parse_complete_callback([] {
    if (std::getenv("SPDLOG_LEVEL") == nullptr) spdlog::set_level(spdlog::level::err);
  });
}

inline Screen terminal_screen() {
  const char* no_colour = std::getenv("NO_COLOR");
  return Screen(isatty(STDOUT_FILENO) != 0 && (no_colour == nullptr || *no_colour == '\0'));
}

inline void print_notes(const std::vector<std::string>& notes) {
  Screen screen(false);
  for (const std::string& note : notes) screen.line("cellshare: " + note);
  fmt::print(stderr, "{}", screen.text());
}

inline void print_notes(const Snapshot& snapshot) {
  print_notes(snapshot.notes);
}

}  // namespace cellshare
