// libFuzzer's entry points. $CELLSHARE_PARSER names the parser, as its folder under seeds/ does.
// A parser may refuse its input with an InputError; anything else is a finding.

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <stdexcept>

#include "annotations/allocation.hpp"
#include "annotations/inventory.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/quantity.hpp"
#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "config/cluster_names.hpp"
#include "config/drawing.hpp"
#include "config/generate.hpp"
#include "node/agent/gpus/cgroup.hpp"
#include "platform/kube/kubeconfig.hpp"
#include "scheduler/hours/gpu_hours.hpp"
#include "scheduler/inspect/manifest.hpp"
#include "scheduler/kubernetes/dialects/groups.hpp"
#include "scheduler/kubernetes/dialects/translation.hpp"
#include "scheduler/kubernetes/node_reader.hpp"
#include "scheduler/kubernetes/pod_reader.hpp"
#include "scheduler/kubernetes/quota_reader.hpp"
#include "scheduler/server/admission/admission.hpp"
#include "scheduler/sim/trace.hpp"
#include "topology/matrix_reader.hpp"

namespace cellshare {
namespace {

void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

template <typename Action>
bool accepts(const Action& action) {
  try {
    action();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

template <typename Check>
void require_round_trip(const Check& check) {
  bool same = false;
  require(accepts([&] { same = check(); }) && same, "what was written reads back differently");
}

void fuzz_quantity(std::string_view text) {
  parse_integer(text);
  parse_whole_number(text);
  parse_real(text);
  parse_quantity(text);
  if (const auto milli = parse_quantity(text, 1000)) {
    require(milli->value >= 0, "a quantity is negative");
    require_round_trip([&] {
      const auto again = parse_quantity(format_milli(milli->value), 1000);
      return again && again->exact && again->value == milli->value;
    });
  }
}

void fuzz_duration(std::string_view text) {
  if (const auto time = parse_duration(text)) {
    require(time->count() >= 0 && *time <= std::chrono::days(366), "a duration is out of range");
  }
}

void fuzz_timestamp(std::string_view text) {
  // An offset can carry a time out of the years that are read, which are 1970 to 2200.
  const auto time = parse_timestamp(text);
  const std::chrono::sys_days end = std::chrono::year(2201) / 1 / 1;
  if (time && time->time_since_epoch().count() >= 0 && *time < end) {
    require_round_trip([&] { return parse_timestamp(format_timestamp(*time)) == time; });
  }
}

void fuzz_matrix(std::string_view text) {
  accepts([&] { read_matrix(text, MatrixNumbers::kEnum); });
  const std::string written = write_matrix(read_matrix(text));
  require_round_trip([&] { return write_matrix(read_matrix(written)) == written; });
}

void fuzz_config(std::string_view text) {
  const ConfigReading reading = read_config(text);
  for (const Diagnostic& diagnostic : reading.diagnostics) diagnostic.format("file");
  if (reading.ok()) draw_tree(reading.config);
}

void fuzz_teams(std::string_view text) {
  const ConfigReading reading = read_config(text);
  if (!reading.ok()) return;
  const Rules& rules = reading.config.settings.rules;
  for (const TeamSettings& team : rules.teams.all) {
    require(team.parent.empty() || rules.teams.named(team.parent) != nullptr,
            "a parent is missing");
    require(excesses(team.guarantee, team.limit).empty(), "a guarantee is above its limit");
  }
  unmet_guarantees(rules.teams, {{0, 0}});
  missing_namespaces(rules, {"default", "lab"});
}

void fuzz_dialects(std::string_view text) {
  JsonParser parser;
  const JsonView object = parser.parse(text);
  for (const GroupType& type : group_types())
    require(accepts([&] { type.read(object); }), "a gang's object was refused");
  const std::string patch = prepare_gpu_pod(object, {.dialects = dialect_names()});
  require(patch.empty() || accepts([&] { JsonParser().parse(patch); }), "a patch is not JSON");
}

void fuzz_resource_quota(std::string_view text) {
  JsonParser parser;
  const JsonView quota = parser.parse(text);
  require(accepts([&] { read_resource_quota(quota); }), "a ResourceQuota was refused");
}

// A reply on each line, given to the queries in turn.
void fuzz_report(std::string_view text) {
  const auto replies = tokens(text, "\n");
  if (replies.empty()) return;
  std::size_t asked = 0;
  const PrometheusAccess access{
      .url = "http://localhost", .relay = [&](const http::Call&) {
        return http::Reply{200, std::string(replies[asked++ % replies.size()])};
      }};
  const GpuHours hours = read_gpu_hours(access, {.since = std::chrono::hours(30), .by = "pod"});
  Screen screen(false);
  draw_gpu_hours(hours, screen);
  write_gpu_hours_csv(hours);
  require(accepts([&] { JsonParser().parse(write_gpu_hours(hours)); }), "a report is not JSON");
}

void fuzz_inventory(std::string_view text) {
  const auto gpus = read_inventory(text);
  require_round_trip([&] { return read_inventory(write_inventory(gpus)) == gpus; });
}

void fuzz_allocation(std::string_view text) {
  const std::string written = write_allocation(read_allocation(text));
  require_round_trip([&] { return write_allocation(read_allocation(written)) == written; });
}

void fuzz_pod(std::string_view text) {
  JsonParser parser;
  const JsonView pod = parser.parse(text);
  require(accepts([&] {
            shape_of(read_pod(pod));
            ending_of(pod);
          }),
          "a pod was refused, not given a problem");
  // It is called for every bound pod, and so must refuse none.
  require(accepts([&] { request_behind(pod, read_bound_pod(pod).event.booking); }),
          "a bound pod was refused");
}

void fuzz_node(std::string_view text) {
  static const Config config = read_config(R"(
cellTypes: {SERVER: {childCellType: T4, childCellNumber: 2, isNodeLevel: true}}
cells: [{cellType: SERVER, cellId: a}])")
                                   .config;
  JsonParser parser;
  const JsonView node = parser.parse(text);
  require(accepts([&] { read_node(node, config); }), "a node was refused, not warned about");
}

void fuzz_toleration(std::string_view text) {
  parse_toleration(text);
}

void fuzz_admission(std::string_view text) {
  JsonParser parser;
  const JsonView pod = parser.parse(text);
  const AdmissionSettings settings{.runtime_class = "gpu", .tolerations = {{.key = "gpu"}}};
  for (const std::string& patch : {hide_gpus(pod), prepare_gpu_pod(pod, settings)}) {
    require(patch.empty() || accepts([&] { JsonParser().parse(patch); }), "a patch is not JSON");
  }
}

void fuzz_trace(std::string_view text) {
  accepts([&] { sim::capacity_milli(sim::read_nodes(text, "nodes")); });
  accepts([&] { sim::read_pods(text, "pods", sim::Times::kIgnored); });
  const auto rewrite = [](std::string_view csv) {
    return sim::write_pods(sim::read_pods(csv, "pods", sim::Times::kUsed), sim::Times::kUsed);
  };
  const std::string written = rewrite(text);
  require_round_trip([&] { return rewrite(written) == written; });
}

// Reading runs no exec plugin. It does open the authority's file, so that key is kept out.
void fuzz_kubeconfig(std::string_view text) {
  if (replaced(text, "authority-data", "").find("authority") != std::string::npos) return;
  const auto file = std::filesystem::temp_directory_path() / fmt::format("kubeconfig-{}", getpid());
  write_file(file, text);
  accepts([&] { kube::find_access(file); });
  std::filesystem::remove(file);
}

void fuzz_cgroup(std::string_view text) {
  agent::cgroup_owner(text);
}

void fuzz_manifest(std::string_view text) {
  require(!read_manifest(text, "default", AdmissionSettings{}).pods.empty(),
          "no pod, and no error");
}

void fuzz_smi(std::string_view text) {
  require(!read_smi_models(text).empty(), "no model, and no error");
}

using Fuzzer = void (*)(std::string_view);

Fuzzer chosen_fuzzer() {
  const std::map<std::string_view, Fuzzer> fuzzers{
      {"admission", fuzz_admission},
      {"allocation", fuzz_allocation},
      {"cgroup", fuzz_cgroup},
      {"config", fuzz_config},
      {"dialects", fuzz_dialects},
      {"duration", fuzz_duration},
      {"inventory", fuzz_inventory},
      {"kubeconfig", fuzz_kubeconfig},
      {"manifest", fuzz_manifest},
      {"matrix", fuzz_matrix},
      {"node", fuzz_node},
      {"pod", fuzz_pod},
      {"quantity", fuzz_quantity},
      {"report", fuzz_report},
      {"resource_quota", fuzz_resource_quota},
      {"smi", fuzz_smi},
      {"teams", fuzz_teams},
      {"timestamp", fuzz_timestamp},
      {"toleration", fuzz_toleration},
      {"trace", fuzz_trace},
  };
  const char* name = std::getenv("CELLSHARE_PARSER");
  require(name != nullptr && fuzzers.contains(name), "CELLSHARE_PARSER names no parser");
  return fuzzers.at(name);
}

}  // namespace
}  // namespace cellshare

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const cellshare::Fuzzer fuzzer = cellshare::chosen_fuzzer();
  cellshare::accepts([&] { fuzzer({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
