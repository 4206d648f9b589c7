#include "scheduler/server/verbs/scheduler_config.hpp"
#include "cli/commands.hpp"

#include <fmt/core.h>

namespace cellshare {

void add_scheduler_config_command(CLI::App& app) {
  const auto options = std::make_shared<SchedulerConfigOptions>();
  CLI::App& command =
      *app.add_subcommand("scheduler-config", "Print the matching KubeSchedulerConfiguration");
  command.add_option("--url", options->url, "Where kube-scheduler finds `cellshare serve`")
      ->capture_default_str()
      ->check([](const std::string& url) {
        const bool web = url.starts_with("http://") || url.starts_with("https://");
        return web ? "" : "write a URL such as http://127.0.0.1:8888";
      });
  command.add_option("--kubeconfig", options->kubeconfig,
                     "kube-scheduler's kubeconfig; default: its pod's service account");
  command.callback([options] { fmt::print("{}", scheduler_config(*options)); });
}

}  // namespace cellshare
