#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/quantity.hpp"
#include "cli/commands.hpp"
#include "config/config.hpp"
#include "scheduler/sim/arrivals.hpp"
#include "scheduler/sim/chart.hpp"

namespace cellshare {
namespace {

constexpr std::int64_t kLoadScale = 10'000;
constexpr std::int64_t kHighestLoad = 100;

struct SimulateOptions {
  std::string nodes;
  std::string pods;
  std::string config;
  std::vector<std::string> policies;
  std::optional<std::int64_t> scaled_load;
  std::int64_t seed = 1;
  bool departures = false;
  std::string placements;
  std::string arrivals;
  std::string svg;
  std::string output = "table";
};

std::vector<std::string> parse_policy_list(const std::string& typed) {
  if (lower(trim(typed)) == "all") return sim::policy_names();
  const auto refuse = [](std::string_view piece) {
    return CLI::ValidationError("--policy",
                                fmt::format("{} is no policy; write {} or all", quote(piece),
                                            fmt::join(sim::policy_names(), ", ")));
  };
  std::vector<std::string> names;
  for (const auto piece : tokens(typed, ",")) {
    const auto name = sim::parse_policy_name(piece);
    if (!name) throw refuse(piece);
    if (std::ranges::count(names, *name) == 0) names.push_back(*name);
  }
  if (names.empty()) throw refuse(typed);
  return names;
}

std::int64_t parse_scaled_load(const std::string& typed) {
  const auto load = parse_quantity(typed, kLoadScale);
  if (!load || load->value == 0 || load->value > kHighestLoad * kLoadScale) {
    throw CLI::ValidationError(
        "--load",
        fmt::format("write a number above 0 and up to {}, such as 1.3 for 130% of the GPUs",
                    kHighestLoad));
  }
  return load->value;
}

std::int64_t parse_seed(const std::string& typed) {
  const auto seed = parse_integer(typed);
  if (!seed || *seed < 0) throw CLI::ValidationError("--seed", "write a whole number, 0 or more");
  return *seed;
}

// One line that counts up on a terminal, and a line for each quarter in a log.
sim::Progress replay_progress(const std::string& policy, std::size_t pods) {
  const bool terminal = isatty(STDERR_FILENO) != 0;
  const std::size_t steps = terminal ? 100 : 4;
  return [=](std::size_t offered) {
    if (offered * steps / pods == (offered - 1) * steps / pods) return;
    fmt::print(stderr, "{}: {} of {} pods{}", policy, offered, pods,
               terminal && offered < pods ? '\r' : '\n');
  };
}

Rules read_rules(const std::string& file) {
  if (file.empty()) return {};
  ConfigReading reading = read_config(read_file(file, kConfigLimitMib));
  for (const Diagnostic& each : reading.diagnostics) {
    if (each.is_error) reject("{}", each.format(name_in_messages(file)));
  }
  return std::move(reading.config.settings.rules);
}

void run_simulation(SimulateOptions options) {
  const Rules rules = read_rules(options.config);
  if (options.policies.empty()) options.policies.emplace_back(policy_name(rules.policy));
  if (!options.placements.empty() && options.policies.size() > 1) {
    throw CLI::ValidationError("--placements", "it holds one policy's choices; name one --policy");
  }
  sim::Comparison run{.times = options.departures ? sim::Times::kUsed : sim::Times::kIgnored,
                      .teams = rules.teams};
  run.nodes = sim::read_nodes(read_file(options.nodes, sim::kTraceLimitMib),
                              name_in_messages(options.nodes));
  const auto workload = sim::read_pods(read_file(options.pods, sim::kTraceLimitMib),
                                       name_in_messages(options.pods), run.times);
  if (options.scaled_load) {
    const std::int64_t scaled_demand = sim::capacity_milli(run.nodes) * *options.scaled_load;
    run.pods =
        sim::draw_arrivals(workload, (scaled_demand + kLoadScale - 1) / kLoadScale, options.seed);
  } else {
    run.pods = workload;
  }
  if (options.departures) std::ranges::stable_sort(run.pods, {}, &sim::TracePod::created);
  if (!options.arrivals.empty()) write_file(options.arrivals, sim::write_pods(run.pods, run.times));

  for (const std::string& policy : options.policies) {
    run.outcomes.push_back(sim::replay(policy, rules, run.nodes, run.pods, workload, run.times,
                                       replay_progress(policy, run.pods.size())));
  }

  fmt::print("{}", options.output == "json" ? sim::write_json(run) : sim::write_table(run));
  if (!options.placements.empty()) {
    write_file(options.placements, sim::write_placements(run, run.outcomes.front()));
  }
  if (!options.svg.empty()) write_file(options.svg, sim::draw_chart(run));
}

}  // namespace

void add_simulate_command(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("simulate", "Replay a trace through the server's engine");
  const auto options = std::make_shared<SimulateOptions>();
  const auto add_file = [&](const char* name, std::string& path, const char* help) {
    return command.add_option(name, path, help)->type_name("FILE");
  };
  const auto add_parsed = [&](const char* name, auto& value, auto* parse, const char* help) {
    return command.add_option_function<std::string>(
        name, [&value, parse](const std::string& typed) { value = parse(typed); }, help);
  };
  add_file("--nodes", options->nodes, "CSV with sn, cpu_milli, memory_mib, gpu, model")->required();
  add_file("--pods", options->pods, "CSV with name, cpu_milli, memory_mib, num_gpu, gpu_milli")
      ->required();
  add_file("--config", options->config,
           "A cell file, whose teams, quotas and other settings apply");
  add_parsed("--policy", options->policies, parse_policy_list,
             "fragmentation (default), binpack, spread, best-fit or fgd; several joined by commas, "
             "or all");
  add_parsed("--load", options->scaled_load, parse_scaled_load,
             "Shuffle and copy the pods until they ask for this many times the GPUs, such as 1.3")
      ->type_name("NUMBER");
  add_parsed("--seed", options->seed, parse_seed,
             "For the shuffle and copies of --load (default 1)")
      ->type_name("N");
  command.add_flag("--departures", options->departures,
                   "Follow creation_time and deletion_time, and report waiting times");
  add_file("--placements", options->placements, "Write each pod's node and GPUs as CSV");
  add_file("--arrivals", options->arrivals, "Write the pods as CSV, in the order offered");
  add_file("--svg", options->svg, "Draw allocation against load");
  command.add_option("-o,--output", options->output, "The format of the result")
      ->transform(CLI::IsMember({"table", "json"}, CLI::ignore_case))
      ->capture_default_str();
  command.callback([options] {
    try {
      run_simulation(*options);
    } catch (const std::bad_alloc&) {
      reject("the trace does not fit in memory; use fewer nodes or pods, or a lower --load");
    }
  });
}

}  // namespace cellshare
