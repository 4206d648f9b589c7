#include "scheduler/sim/trace.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>

#include "annotations/inventory.hpp"
#include "base/error.hpp"
#include "base/quantity.hpp"
#include "scheduler/model/gang.hpp"
#include "scheduler/sim/csv.hpp"
#include "topology/link_matrix.hpp"
#include "topology/model.hpp"

namespace cellshare::sim {
namespace {

// Far above any machine or trace, and low enough that sums cannot overflow.
constexpr std::int64_t kMostCpuMilli = 100'000'000;
constexpr std::int64_t kMostMemoryMib = 1'000'000'000;
constexpr std::int64_t kLatestSecond = 4'000'000'000;

// Results name pods and nodes, so a name must mean one thing.
class UniqueNames {
 public:
  explicit UniqueNames(std::string_view column) : column_(column) {}

  std::string take(const CsvReader& row) {
    std::string name(row.text(column_));
    if (name.empty()) row.reject_cell(column_, "found nothing; write a name");
    if (const std::string key = lower(name); key == "total" || key == "grand total") {
      row.reject_cell(column_,
                      "this looks like a row of sums; remove it, or rename it if it is not");
    }
    const auto [first, added] = line_of_.emplace(name, row.line());
    if (!added) {
      row.reject_cell(column_,
                      fmt::format("{} is also on line {}; rename one", quote(name), first->second));
    }
    return name;
  }

 private:
  std::string_view column_;
  std::unordered_map<std::string, int> line_of_;
};

Resources host_of(const CsvReader& row) {
  return {row.number("cpu_milli", kMostCpuMilli), row.number("memory_mib", kMostMemoryMib) * kMiB};
}

std::int64_t gpu_bytes_of(const CsvReader& row) {
  return row.number_or("gpu_memory_mib", kMostGpuBytes / kMiB, 0) * kMiB;
}

Request request_of(const CsvReader& row) {
  Request request{.host = host_of(row)};
  const auto count = static_cast<int>(row.number("num_gpu", kMostGpusPerNode));
  if (count == 0) {
    row.number_or("gpu_milli", kWholeGpu, 0);  // unused, but nonsense here means a damaged row
    return request;
  }
  request.demands = {{.count = count,
                      .share = static_cast<int>(row.number("gpu_milli", kWholeGpu)),
                      .memory_bytes = gpu_bytes_of(row)}};
  if (row.text("gpu_spec").find_first_of(",;") != std::string_view::npos)
    row.reject_cell("gpu_spec", "join the models with |, as in T4|V100");
  std::set<std::string> models;
  for (const auto model : tokens(row.text("gpu_spec"), "|")) models.insert(model_key(model));
  request.models.assign(models.begin(), models.end());
  return request;
}

void read_times(const CsvReader& row, TracePod& pod) {
  pod.created = row.number("creation_time", kLatestSecond);
  if (row.text("deletion_time").empty()) return;
  pod.deleted = row.number("deletion_time", kLatestSecond);
  if (*pod.deleted < pod.created) {
    row.reject_cell("deletion_time",
                    fmt::format("{} is before the creation at {}; write a later time, or nothing "
                                "for a pod that stays",
                                *pod.deleted, pod.created));
  }
}

void read_tenancy(const CsvReader& row, TracePod& pod, Times times) {
  constexpr std::int64_t kMostPriority = std::numeric_limits<int>::max();
  if (const auto typed = row.text("namespace"); !typed.empty()) pod.ns = lower(typed);
  if (pod.ns.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
    row.reject_cell("namespace", "found " + quote(pod.ns) + "; use letters, digits and dashes");
  if (const auto typed = row.text("priority"); !typed.empty()) {
    const auto priority = parse_whole_number(typed);
    if (!priority || *priority < -kMostPriority || *priority > kMostPriority)
      row.reject_cell("priority", "found " + quote(typed) + "; write a PriorityClass's value");
    pod.priority = static_cast<int>(*priority);
  }
  pod.gang = row.text("gang");
  if (!pod.gang.empty() && times == Times::kIgnored)
    row.reject_cell("gang", "a gang's members wait for each other; add --departures");
  const std::string movable = lower(row.text("movable"));
  pod.movable = movable == "true" || movable == "yes" || movable == "1";
  if (!pod.movable && !movable.empty() && movable != "false" && movable != "no" && movable != "0")
    row.reject_cell("movable", "found " + quote(row.text("movable")) + "; write true or false");
}

}  // namespace

std::vector<TraceNode> read_nodes(std::string_view text, const std::string& file) {
  constexpr std::array<std::string_view, 5> kColumns{"sn", "cpu_milli", "memory_mib", "gpu",
                                                     "model"};
  CsvReader row(text, file, kColumns, kMostTraceNodes);
  UniqueNames names("sn");
  std::int64_t gpus = 0;
  std::vector<TraceNode> nodes;
  while (row.next()) {
    nodes.push_back({.name = names.take(row),
                     .host = host_of(row),
                     .gpus = static_cast<int>(row.number("gpu", kMostGpusPerNode)),
                     .model = std::string(row.text("model")),
                     .gpu_bytes = gpu_bytes_of(row)});
    gpus += nodes.back().gpus;
    if (gpus > kMostTraceGpus) {
      row.reject_cell("gpu",
                      fmt::format("the limit is {} GPUs in all; shorten the file", kMostTraceGpus));
    }
  }
  if (gpus == 0) reject("{}: no node has a GPU; add a row for one", file);
  return nodes;
}

std::vector<TracePod> read_pods(std::string_view text, const std::string& file, Times times) {
  std::vector<std::string_view> columns{"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"};
  if (times == Times::kUsed) columns.insert(columns.end(), {"creation_time", "deletion_time"});
  CsvReader row(text, file, columns, kMostTracePods);
  UniqueNames names("name");
  std::vector<TracePod> pods;
  std::map<std::pair<std::string, std::string>, int> members;
  while (row.next()) {
    TracePod pod{.name = names.take(row),
                 .request = request_of(row),
                 .models = std::string(row.text("gpu_spec"))};
    if (times == Times::kUsed) read_times(row, pod);
    read_tenancy(row, pod, times);
    if (!pod.gang.empty() && ++members[{pod.ns, pod.gang}] > Gang::kLargest)
      row.reject_cell("gang", fmt::format("a gang has at most {} pods; split it", Gang::kLargest));
    pods.push_back(std::move(pod));
  }
  if (pods.empty()) reject("{}: there is no pod below the header; add a row for one", file);
  return pods;
}

std::string write_pods(std::span<const TracePod> pods, Times times) {
  std::string text = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,gpu_memory_mib";
  const bool has_tenancy = std::ranges::any_of(pods, [](const TracePod& pod) {
    return pod.ns != TracePod{}.ns || pod.priority != 0 || !pod.gang.empty() || pod.movable;
  });
  if (times == Times::kUsed) text += ",creation_time,deletion_time";
  text += has_tenancy ? ",namespace,priority,gang,movable\n" : "\n";
  for (const TracePod& pod : pods) {
    const Demand& gpu = demand_of(pod.request);
    text += fmt::format("{},{},{},{},{},{},{}", csv_cell(pod.name), pod.request.host.cpu_milli,
                        pod.request.host.memory_bytes / kMiB, gpu.count, gpu.share,
                        csv_cell(pod.models),
                        gpu.memory_bytes > 0 ? std::to_string(gpu.memory_bytes / kMiB) : "");
    if (times == Times::kUsed) {
      text += fmt::format(",{},{}", pod.created, pod.deleted ? std::to_string(*pod.deleted) : "");
    }
    if (has_tenancy)
      text += fmt::format(",{},{},{},{}", csv_cell(pod.ns), pod.priority, csv_cell(pod.gang),
                          pod.movable);
    text += '\n';
  }
  return text;
}

std::int64_t capacity_milli(std::span<const TraceNode> nodes) {
  std::int64_t gpus = 0;
  for (const TraceNode& node : nodes) gpus += node.gpus;
  return gpus * kWholeGpu;
}

}  // namespace cellshare::sim
