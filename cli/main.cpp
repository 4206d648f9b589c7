#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include "cli/commands.hpp"

namespace {

int run(int argc, char** argv) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("cellshare"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
  spdlog::cfg::load_env_levels();

  const bool plugin = argc > 0 && std::string_view(argv[0]).ends_with("kubectl-cellshare");
  CLI::App app("Shares GPUs among Kubernetes pods.", plugin ? "kubectl cellshare" : "cellshare");
  app.set_version_flag("--version", CELLSHARE_VERSION);
  app.require_subcommand(1);
  cellshare::add_serve_command(app);
  cellshare::add_scheduler_config_command(app);
  cellshare::add_config_command(app);
  cellshare::add_inspect_commands(app);
  cellshare::add_report_command(app);
  cellshare::add_topology_command(app);
  cellshare::add_simulate_command(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::RuntimeError& error) {
    return error.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cellshare: %s\n", error.what());
    return 1;
  }
}
