#include "annotations/inventory.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "annotations/record_fields.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "topology/link_matrix.hpp"

namespace cellshare {
namespace {

GpuDevice read_device(JsonView entry) {
  GpuDevice gpu{
      .index = static_cast<int>(record::number(entry, "index", 0, kMostGpusPerNode - 1)),
      .uuid = record::text(entry, "uuid"),
      .model = record::text(entry, "model"),
      .memory_bytes = record::number(entry, "memoryBytes", 0, kMostGpuBytes, 0),
      .healthy = record::flag(entry, "healthy", true),
      .numa_node = static_cast<int>(record::number(entry, "numaNode", -1, 100'000, -1)),
      .mig = record::flag(entry, "mig", false),
  };
  if (const JsonView instances = entry["migInstances"]) {
    const auto uuids = instances.texts();
    if (!uuids) reject("migInstances must be a list of UUIDs");
    gpu.mig_instances.assign(uuids->begin(), uuids->end());
  }
  // UUIDs end up in a comma-separated list that chooses a container's devices.
  if (gpu.uuid.find_first_of(", \t\r\n") != std::string::npos) {
    reject("the uuid {} has a comma or a space; copy it from `nvidia-smi -L`", quote(gpu.uuid));
  }
  return gpu;
}

}  // namespace

std::vector<GpuDevice> read_inventory(std::string_view annotation) {
  JsonParser parser;
  const JsonView document = parser.parse(plain_text(annotation));
  record::require_version(document, 1);

  std::vector<GpuDevice> gpus;
  std::set<int> indices;
  std::set<std::string> uuids;
  for (const JsonView entry : record::list(document, "gpus")) {
    try {
      const GpuDevice gpu = read_device(entry);
      if (!indices.insert(gpu.index).second) reject("index {} is used twice", gpu.index);
      if (!gpu.uuid.empty() && !uuids.insert(gpu.uuid).second) {
        reject("the uuid {} is used twice", quote(gpu.uuid));
      }
      gpus.push_back(gpu);
    } catch (const InputError& error) {
      reject("gpus[{}]: {}", gpus.size(), error.what());
    }
  }
  std::ranges::sort(gpus, {}, &GpuDevice::index);
  return gpus;
}

NodeNotes read_node_notes(std::string_view annotation) {
  JsonParser parser;
  const JsonView document = parser.parse(plain_text(annotation));
  return {record::text(document, "driverWay"), record::text(document, "rival")};
}

std::string write_inventory(const std::vector<GpuDevice>& gpus, const NodeNotes& notes) {
  using Json = nlohmann::ordered_json;
  Json entries = Json::array();
  for (const GpuDevice& gpu : gpus) {
    Json entry{{"index", gpu.index}};
    if (!gpu.uuid.empty()) entry["uuid"] = gpu.uuid;
    entry["model"] = gpu.model;
    entry["memoryBytes"] = gpu.memory_bytes;
    entry["healthy"] = gpu.healthy;
    if (gpu.numa_node >= 0) entry["numaNode"] = gpu.numa_node;
    if (gpu.mig) entry["mig"] = true;
    if (!gpu.mig_instances.empty()) entry["migInstances"] = gpu.mig_instances;
    entries.push_back(std::move(entry));
  }
  Json document{{"version", 1}, {"gpus", std::move(entries)}};
  if (!notes.driver_way.empty()) document["driverWay"] = notes.driver_way;
  if (!notes.rival.empty()) document["rival"] = notes.rival;
  return document.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace cellshare
