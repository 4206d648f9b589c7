#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/quantity.hpp"
#include "node/agent/gpus/gpus.hpp"

namespace cellshare::agent {
namespace {

std::vector<std::string> device_paths_of(const FoundGpu& gpu) {
  std::vector<std::string> paths;
  paths.reserve(gpu.device_files.size());
  for (const auto& file : gpu.device_files) paths.push_back("/dev" / file);
  return paths;
}

std::vector<std::vector<int>> score_rows(const LinkMatrix& links) {
  std::vector<std::vector<int>> rows(links.size());
  for (int a = 0; a < links.size(); ++a) {
    for (int b = 0; b < links.size(); ++b) rows[a].push_back(links.at(a, b));
  }
  return rows;
}

std::string describe_gpu(const FoundGpu& gpu) {
  const GpuDevice& device = gpu.device;
  std::string text =
      fmt::format("GPU {}: {}\n", device.index, device.model.empty() ? "unknown" : device.model);
  const auto add = [&](std::string_view name, const auto& value) {
    text += fmt::format("  {:<10} {}\n", name, value);
  };
  if (!device.uuid.empty()) add("UUID", device.uuid);
  if (device.memory_bytes > 0) add("memory", fmt::format("{} MiB", device.memory_bytes / kMiB));
  if (device.numa_node >= 0) add("NUMA node", device.numa_node);
  if (!gpu.device_files.empty())
    add("devices", fmt::format("{}", fmt::join(device_paths_of(gpu), " ")));
  add("health", device.healthy ? "healthy" : "unhealthy: " + gpu.fault);
  if (device.mig) add("MIG", "on, so only its instances are offered");
  for (const auto& [uuid, profile, bytes] : device.mig_instances) {
    add("instance", profile.empty()
                        ? uuid + ", not offered: its profile or capability files are unknown"
                        : fmt::format("{} {}, {} MiB", uuid, profile, bytes / kMiB));
  }
  return text;
}

}  // namespace

std::string describe(const Hardware& hardware, const NodeNotes& notes) {
  if (hardware.gpus.empty()) return "No GPUs found.\n";
  std::string text =
      fmt::format("Driver: {}\n", hardware.driver.empty() ? "none" : hardware.driver);
  if (!notes.driver_way.empty()) text += fmt::format("Containers get it {}\n", notes.driver_way);
  text += '\n';
  for (const FoundGpu& gpu : hardware.gpus) text += describe_gpu(gpu);
  if (hardware.links.size() < 2) return text;
  text += "\nLink scores:\n";
  for (int index = 0; const auto& row : score_rows(hardware.links)) {
    text += fmt::format("  GPU {:<3}{:>5}\n", index++, fmt::join(row, ""));
  }
  return text;
}

std::string describe_as_json(const Hardware& hardware, const NodeNotes& notes) {
  using Json = nlohmann::ordered_json;
  // The node annotation with more fields, so that it can be used as one.
  Json document = Json::parse(write_inventory(hardware.devices(), notes));
  for (std::size_t index = 0; const FoundGpu& gpu : hardware.gpus) {
    Json& entry = document["gpus"][index++];
    entry["deviceFiles"] = device_paths_of(gpu);
    if (!gpu.fault.empty()) entry["fault"] = gpu.fault;
  }
  document["driver"] = hardware.driver;
  document["matrix"] = score_rows(hardware.links);
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string describe_use(const Hardware& hardware, const std::vector<GpuUse>& uses) {
  using Json = nlohmann::ordered_json;
  const auto with_figures = [](Json entry, const auto& use) {
    if (use.utilization) entry["utilization"] = *use.utilization;
    if (use.memory_bytes) entry["memoryBytes"] = *use.memory_bytes;
    return entry;
  };
  Json gpus = Json::array();
  for (const GpuDevice& gpu : hardware.devices()) {
    const GpuUse& use = uses.at(gpu.index);
    Json entry = with_figures({{"index", gpu.index}, {"uuid", gpu.uuid}}, use);
    entry["processes"] = Json::array();
    for (const ProcessUse& process : use.processes)
      entry["processes"].push_back(with_figures({{"pid", process.pid}}, process));
    gpus.push_back(std::move(entry));
  }
  return Json{{"gpus", gpus}}.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace cellshare::agent
