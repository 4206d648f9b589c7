#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

// Each adds a subcommand, whose callback does the work. An InputError ends it with status 1.
namespace cellshare {

void add_serve_command(CLI::App& app);
void add_scheduler_config_command(CLI::App& app);
void add_config_command(CLI::App& app);
void add_inspect_commands(CLI::App& app);
void add_report_command(CLI::App& app);
void add_topology_command(CLI::App& app);
void add_simulate_command(CLI::App& app);

}  // namespace cellshare
