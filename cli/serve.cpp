#include <malloc.h>
#include <spdlog/spdlog.h>

#include "base/error.hpp"
#include "base/signals.hpp"
#include "cli/options.hpp"
#include "platform/kube/kept_text.hpp"
#include "scheduler/kubernetes/dialects/translation.hpp"
#include "scheduler/server/service.hpp"

namespace cellshare {

namespace {

void add_admission_options(CLI::App& command, ServeOptions& options) {
  http::ServerOptions& server = options.admission_server;
  AdmissionSettings& settings = options.admission;
  auto* listen =
      command.add_option("--admission-listen", server.address, "For the webhooks, over TLS");
  const auto add = [&](const char* name, std::string& value, const char* help) {
    return command.add_option(name, value, help)->needs(listen);
  };
  listen->needs(add("--admission-cert-file", server.certificate_file, "The webhooks' certificate"));
  listen->needs(add("--admission-key-file", server.key_file, "Its key"));
  command
      .add_option("--scheduler-name", settings.scheduler_name,
                  "The kube-scheduler profile that calls us")
      ->capture_default_str();
  add("--runtime-class", settings.runtime_class, "Set on GPU pods that have none");
  const auto tolerate = [&settings](const std::vector<std::string>& taints) {
    try {
      for (const std::string& taint : taints)
        settings.tolerations.push_back(parse_toleration(taint));
    } catch (const InputError& error) {
      throw CLI::ValidationError("--toleration", error.what());
    }
  };
  command
      .add_option_function<std::vector<std::string>>("--toleration", tolerate, "Added to GPU pods")
      ->type_name("KEY[=VALUE][:EFFECT]")
      ->needs(listen);
  command
      .add_option("--dialect", settings.dialects,
                  "Take this system's spelling of a request; may be repeated")
      ->check(CLI::IsMember(dialect_names()))
      ->needs(listen);
  command
      .add_flag_callback(
          "--no-slot", [&settings] { settings.slot = false; }, "Where no agent runs")
      ->needs(listen);
}

void add_lease_options(CLI::App& command, LeaseOptions& lease) {
  lease.host = host_name();
  auto* elect = command.add_flag("--leader-elect", lease.elect,
                                 "Place pods only while the kube-scheduler beside us leads");
  const auto split = [&lease](const std::string& text) {
    const auto parts = tokens(text, "/");
    if (parts.size() != 2) throw CLI::ValidationError("--lease", "write NAMESPACE/NAME");
    lease.ns = parts[0];
    lease.name = parts[1];
  };
  command
      .add_option_function<std::string>("--lease", split,
                                        "Its Lease (default kube-system/kubeshare-scheduler)")
      ->needs(elect);
  command.add_option("--identity", lease.host, "Its host name (default: ours)")->needs(elect);
}

void add_autoscaling_options(CLI::App& command, AutoscalingOptions& options) {
  auto* on = command
                 .add_option("--autoscaling", options.ns,
                             "Keep placeholder pods here, so that an autoscaler adds nodes")
                 ->type_name("NAMESPACE");
  command
      .add_option("--autoscaling-resource", options.resource,
                  "What they ask of a pool that is empty")
      ->capture_default_str()
      ->needs(on);
  command
      .add_option("--autoscaling-owner", options.owner, "A pod there, with which they are deleted")
      ->type_name("NAME/UID")
      ->needs(on);
}

ConfigFile::Backup backup_in(const std::string& map, const std::string& kubeconfig) {
  const auto parts = tokens(map, "/");
  if (parts.size() != 2) throw CLI::ValidationError("--config-backup", "write NAMESPACE/NAME");
  const auto kept = std::make_shared<kube::KeptText>(kube::find_access(kubeconfig), parts[0],
                                                     parts[1], "kubeshare-config.yaml");
  return {"the ConfigMap " + map, [kept] { return kept->fetch(); },
          [kept](const std::string& text) { kept->keep(text); }};
}

}  // namespace

void add_serve_command(CLI::App& app) {
  const auto options = std::make_shared<ServeOptions>();
  CLI::App& command = *app.add_subcommand("serve", "Answer kube-scheduler, and bind its pods");
  command.add_option("--config", options->config, "The cell file, kubeshare-config.yaml");
  const auto backup = std::make_shared<std::string>();
  command
      .add_option("--config-backup", *backup,
                  "A ConfigMap that keeps the last good cell file, to start from if it is broken")
      ->type_name("NAMESPACE/NAME");
  command.add_option("--kubeconfig", options->kubeconfig,
                     "Default: $KUBECONFIG, the pod's service account, or ~/.kube/config");
  command
      .add_option("--listen", options->listen, "For the verbs; whoever reaches it can place pods")
      ->capture_default_str();
  command.add_option("--status-listen", options->status_listen, "For /metrics and the probes")
      ->capture_default_str();
  command.add_option("--ui-listen", options->ui_listen,
                     "For the read-only page, which shows pods of all namespaces (default: off)");
  add_prometheus_options(command, options->prometheus);
  add_duration_option(command, "--usage-interval", options->usage_interval,
                      "Time between polls of Prometheus (default 5s)");
  add_admission_options(command, *options);
  add_lease_options(command, options->lease);
  add_autoscaling_options(command, options->autoscaling);
  command.callback([options, backup] {
    // A fixed threshold, or glibc would keep the list's large buffers long after they are freed.
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    const StopSignals signals;
    ServeOptions given = *options;
    if (!backup->empty()) given.config_backup = backup_in(*backup, given.kubeconfig);
    const Service service(given);
    signals.wait();
    spdlog::info("stopping");
  });
}

}  // namespace cellshare
