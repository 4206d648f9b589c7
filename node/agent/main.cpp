#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/quantity.hpp"
#include "base/signals.hpp"
#include "base/text.hpp"
#include "node/agent/agent.hpp"
#include "node/agent/probe.hpp"

namespace cellshare::agent {
namespace {

void add_time(CLI::App& app, const std::string& name, std::chrono::milliseconds& value,
              const std::string& help) {
  const auto store = [&value, name](const std::string& text) {
    const auto parsed = parse_duration(text);
    if (!parsed || parsed->count() == 0) {
      throw CLI::ValidationError(name, "write a time such as 5s");
    }
    value = *parsed;
  };
  app.add_option_function<std::string>(name, store, help)
      ->type_name("TIME")
      ->default_str(fmt::format("{}s", value.count() / 1000));
}

// Made absolute, since kubelet is told some of them. The empty path stays empty.
CLI::Option* add_folder(CLI::App& app, const std::string& name, std::filesystem::path& value,
                        const std::string& help) {
  const auto store = [&value](const std::string& text) {
    value = text.empty() ? std::filesystem::path() : std::filesystem::absolute(text);
  };
  return app.add_option_function<std::string>(name, store, help)
      ->type_name("DIR")
      ->default_str(value.string());
}

const CLI::Validator& not_empty() {
  static const CLI::Validator validator(
      [](const std::string& text) { return text.empty() ? "it cannot be empty" : ""; }, "");
  return validator;
}

void add_host_options(CLI::App& app, HostPaths& host) {
  add_folder(app, "--host-root", host.root, "Where the host's files are; /proc/1/root with hostPID")
      ->check(not_empty());
  add_folder(app, "--sys-dir", host.sys, "Where the host's /sys is")->check(not_empty());
  add_folder(app, "--proc-dir", host.proc, "Where the host's /proc is")->check(not_empty());
  add_folder(app, "--dev-dir", host.dev, "Where the host's /dev is")->check(not_empty());
  const auto store = [&host](const std::vector<std::string>& folders) {
    host.nvml_folders.assign(folders.begin(), folders.end());
  };
  app.add_option_function<std::vector<std::string>>(
         "--nvml-dir", store, "Look for libnvidia-ml.so.1 only here; may be repeated")
      ->type_name("DIR")
      ->allow_extra_args(false);
}

void add_supply_options(CLI::App& app, SupplyOptions& supply) {
  static const std::map<std::string, DriverSource> sources{{"auto", DriverSource::kAuto},
                                                           {"spec", DriverSource::kSpec},
                                                           {"variable", DriverSource::kVariable},
                                                           {"files", DriverSource::kFiles}};
  app.add_option_function<std::string>(
         "--driver-from", [&supply](const std::string& name) { supply.source = sources.at(name); },
         "Where containers get NVIDIA's driver from")
      ->check(CLI::IsMember(sources))
      ->default_str("auto");
  add_folder(app, "--cdi-dir", supply.cdi_dir, "Where the host's /var/run/cdi is")
      ->check(not_empty());
  add_folder(app, "--runtime-socket", supply.runtime_socket,
             "Default: the usual ones of containerd and CRI-O")
      ->type_name("FILE");
  add_folder(app, "--driver-dir", supply.driver_dir,
             "Mounted at /usr/local/nvidia in containers if it has lib64, as on GKE");
}

void add_health_options(CLI::App& app, Options& options) {
  const auto store = [&options](const std::string& list) {
    options.fatal_xids.clear();
    for (const std::string_view word : tokens(list == "none" ? std::string_view() : list, ", ")) {
      const auto xid = parse_integer(word);
      if (!xid || *xid <= 0)
        throw CLI::ValidationError("--fatal-xids", "write numbers such as 48,79, or none");
      options.fatal_xids.push_back(*xid);
    }
  };
  app.add_option_function<std::string>("--fatal-xids", store, "The Xid errors that fail a GPU")
      ->type_name("LIST")
      ->default_str(fmt::format("{}", fmt::join(options.fatal_xids, ",")));
  app.add_flag_callback(
      "--no-memory-guard", [&options] { options.guards_memory = false; },
      "Neither warn nor evict pods that pass their GPU memory");
  add_time(app, "--memory-guard-after", options.memory_patience,
           "How long a pod may stay far over its memory");
}

void add_agent_options(CLI::App& app, Options& options) {
  app.add_option("--node-name", options.node_name, "This node's name")->envname("NODE_NAME");
  app.add_option("--kubeconfig", options.kubeconfig,
                 "Default: $KUBECONFIG, the pod's service account, or ~/.kube/config");
  app.add_option("--listen", options.listen, "For /metrics and the probes")->capture_default_str();
  app.add_option("--topology-annotation", options.topology_annotation,
                 "The node annotation for the link matrix; '' writes none")
      ->capture_default_str();
  add_folder(app, "--kubelet-dir", options.kubelet_dir, "Holds device-plugins and pod-resources")
      ->check(not_empty());
  add_folder(app, "--state-dir", options.state_dir,
             "For slots and faults; the same path as on the host")
      ->check(not_empty());
  add_folder(app, "--job-mapping-dir", options.job_mapping_dir,
             "Keep dcgm-exporter's --hpc-job-mapping-dir here");
  app.add_option("--limiter", options.limiter, "Enforce shares with this libcellshare-limiter.so")
      ->type_name("FILE");
  add_time(app, "--new-node-for", options.new_node_for,
           "How long another GPU plugin may take to reach a new node");
  app.add_flag_callback(
      "--no-vendor-resource", [&options] { options.offers_vendor_resource = false; },
      "Advertise no nvidia.com/gpu, nvidia.com/mig-PROFILE or amd.com/gpu");
  add_time(app, "--take-over-after", options.take_over_after,
           "How long the vendor's plugin must be gone before its resource is advertised");
  add_time(app, "--booking-wait", options.booking_patience,
           "How long a pod that came without a booking waits for one");
  add_time(app, "--discover-interval", options.discover_interval, "Between looks at the GPUs");
  add_time(app, "--sample-interval", options.sample_interval, "Between measurements of use");
}

Hardware require_gpus(Gpus& gpus) {
  Hardware hardware = gpus.discover();
  if (hardware.gpus.empty()) reject("no GPU was found\n{}", trim(gpus.why_none()));
  return hardware;
}

void print_hardware(const Options& options, bool as_json) {
  Gpus gpus(options.host);
  const Hardware hardware = require_gpus(gpus);
  NodeNotes notes;
  if (hardware.is_nvidia()) {
    const auto runtime = ask_runtime(options.host.root, options.supply.runtime_socket);
    notes.driver_way = WayFinder(options.host, options.supply).find(hardware, runtime).description;
  }
  fmt::print("{}", as_json ? describe_as_json(hardware, notes) : describe(hardware, notes));
}

void print_use(const Options& options) {
  Gpus gpus(options.host);
  const Hardware hardware = require_gpus(gpus);
  std::this_thread::sleep_for(options.sample_interval);
  fmt::print("{}", describe_use(hardware, gpus.measure()));
}

void run_until_stopped(const Options& options) {
  const StopSignals signals;
  const Agent agent(options);
  signals.wait();
  spdlog::info("stopping");
}

int run(int argc, char** argv) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("cellshare-agent"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
  spdlog::cfg::load_env_levels();

  Options options;
  std::string format = "text";
  CLI::App app("Reports a node's GPUs and their use, and hands them to containers.",
               "cellshare-agent");
  app.set_version_flag("--version", CELLSHARE_VERSION);
  add_agent_options(app, options);
  add_host_options(app, options.host);
  add_supply_options(app, options.supply);
  add_health_options(app, options);
  CLI::App& discover = *app.add_subcommand("discover", "Print this machine's GPUs and links");
  discover.add_option("-o,--output", format, "The format")->check(CLI::IsMember({"text", "json"}));
  add_host_options(discover, options.host);
  add_supply_options(discover, options.supply);
  CLI::App& use = *app.add_subcommand("use", "Measure each GPU and each process on it, as JSON");
  add_host_options(use, options.host);
  add_time(use, "--sample-interval", options.sample_interval, "How long to measure");
  std::string report = "/dev/stdout";
  CLI::App& try_driver =
      *app.add_subcommand("probe", "Load the driver as a pod would, and list its GPUs");
  try_driver.add_option("--report", report, "Where to write them")->type_name("FILE");
  add_folder(try_driver, "--dev-dir", options.host.dev, "Where the device files are");
  app.require_subcommand(0, 1);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty() && options.node_name.empty()) {
      throw CLI::RequiredError("--node-name or $NODE_NAME");
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  if (discover.parsed()) {
    print_hardware(options, format == "json");
  } else if (use.parsed()) {
    print_use(options);
  } else if (try_driver.parsed()) {
    write_file(report, probe(options.host.dev) + '\n');
  } else {
    options.host.state = options.state_dir;
    run_until_stopped(options);
  }
  return 0;
}

}  // namespace
}  // namespace cellshare::agent

int main(int argc, char** argv) {
  try {
    return cellshare::agent::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cellshare-agent: %s\n", error.what());
    return 1;
  }
}
