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
    for (const std::string_view uuid : *uuids) {
      const JsonView details = entry["migDetails"][uuid];
      MigInstance& instance = gpu.mig_instances.emplace_back(MigInstance{std::string(uuid)});
      if (!details) continue;
      instance.profile = record::text(details, "profile");
      instance.memory_bytes = record::number(details, "memoryBytes", 0, kMostGpuBytes, 0);
    }
  }
  return gpu;
}

void check_uuid(const std::string& uuid, std::set<std::string>& seen) {
  // UUIDs end up in a comma-separated list that chooses a container's devices.
  if (uuid.find_first_of(", \t\r\n") != std::string::npos)
    reject("the uuid {} has a comma or a space; copy it from `nvidia-smi -L`", quote(uuid));
  if (!uuid.empty() && !seen.insert(uuid).second) reject("the uuid {} is used twice", quote(uuid));
}

UnbookedPod read_unbooked(JsonView entry) {
  UnbookedPod pod{record::text(entry, "podUid")};
  for (const JsonView gpu : entry["gpus"].items()) {
    const auto index = static_cast<int>(record::number(gpu, "index", 0, kMostGpusPerNode - 1));
    pod.gpus.push_back({.index = index, .share = kWholeGpu, .uuid = record::text(gpu, "uuid")});
  }
  return pod;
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
      check_uuid(gpu.uuid, uuids);
      for (const MigInstance& instance : gpu.mig_instances) check_uuid(instance.uuid, uuids);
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
  NodeNotes notes{record::text(document, "driverWay"), record::text(document, "rival")};
  for (const JsonView name : document["offers"].items()) notes.offers.push_back(name.string());
  for (const JsonView pod : document["unbooked"].items())
    notes.unbooked.push_back(read_unbooked(pod));
  return notes;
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
    for (const auto& [uuid, profile, bytes] : gpu.mig_instances) {
      entry["migInstances"].push_back(uuid);
      if (profile.empty()) continue;
      entry["migDetails"][uuid] = {{"profile", profile}, {"memoryBytes", bytes}};
    }
    entries.push_back(std::move(entry));
  }
  Json document{{"version", 1}, {"gpus", std::move(entries)}};
  if (!notes.driver_way.empty()) document["driverWay"] = notes.driver_way;
  if (!notes.rival.empty()) document["rival"] = notes.rival;
  if (!notes.offers.empty()) document["offers"] = notes.offers;
  for (const UnbookedPod& pod : notes.unbooked) {
    Json entry{{"podUid", pod.uid}, {"gpus", Json::array()}};
    for (const GpuGrant& gpu : pod.gpus)
      entry["gpus"].push_back({{"index", gpu.index}, {"uuid", gpu.uuid}});
    document["unbooked"].push_back(std::move(entry));
  }
  return document.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace cellshare
