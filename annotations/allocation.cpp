#include "annotations/allocation.hpp"

#include <nlohmann/json.hpp>

#include "annotations/inventory.hpp"
#include "annotations/record_fields.hpp"
#include "topology/link_matrix.hpp"

namespace cellshare {
namespace {

using Record = nlohmann::ordered_json;

// An agent that knows only version 1 would give each container all of the pod's GPUs, so a record
// with containers is version 2, which that agent refuses.
constexpr int kWithContainers = 2;

int read_limit(JsonView object) {
  return static_cast<int>(record::number(object, "limitMilli", 0, kWholeGpu, kWholeGpu));
}

std::vector<GpuGrant> read_grants(JsonView object) {
  std::vector<GpuGrant> grants;
  for (const JsonView gpu : record::list(object, "gpus")) {
    grants.push_back({
        .index = static_cast<int>(record::number(gpu, "index", 0, kMostGpusPerNode - 1)),
        .share = static_cast<int>(record::number(gpu, "shareMilli", 0, kWholeGpu)),
        .memory_bytes = record::number(gpu, "memoryBytes", 0, kMostGpuBytes),
        .uuid = record::text(gpu, "uuid"),
    });
  }
  return grants;
}

Record write_grants(const std::vector<GpuGrant>& grants) {
  Record entries = Record::array();
  for (const GpuGrant& gpu : grants) {
    Record entry{
        {"index", gpu.index}, {"shareMilli", gpu.share}, {"memoryBytes", gpu.memory_bytes}};
    if (!gpu.uuid.empty()) entry["uuid"] = gpu.uuid;
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace

Allocation read_allocation(std::string_view annotation) {
  JsonParser parser;
  const JsonView document = parser.parse(annotation);
  const auto version = record::number(document, "version", 1, kWithContainers);
  Allocation allocation{.pod_uid = record::text(document, "podUid"),
                        .node = record::text(document, "node"),
                        .limit = read_limit(document),
                        .gpus = read_grants(document),
                        .refusal = record::text(document, "refusal"),
                        .moved_from = record::text(document, "movedFrom")};
  for (const auto& [name, value] : document["score"].members()) {
    allocation.score.emplace_back(name, value.integer().value_or(0));
  }
  if (version < kWithContainers) return allocation;
  for (const JsonView container : record::list(document, "containers")) {
    allocation.containers.push_back(
        {record::text(container, "name"), read_limit(container), read_grants(container)});
  }
  return allocation;
}

std::string write_allocation(const Allocation& allocation) {
  Record document{{"version", allocation.containers.empty() ? 1 : kWithContainers},
                  {"podUid", allocation.pod_uid},
                  {"node", allocation.node},
                  {"limitMilli", allocation.limit},
                  {"gpus", write_grants(allocation.gpus)},
                  {"score", Record::object()}};
  for (const auto& [name, value] : allocation.score) document["score"][name] = value;
  for (const auto& [name, limit, gpus] : allocation.containers) {
    document["containers"].push_back(
        {{"name", name}, {"limitMilli", limit}, {"gpus", write_grants(gpus)}});
  }
  if (!allocation.refusal.empty()) document["refusal"] = allocation.refusal;
  if (!allocation.moved_from.empty()) document["movedFrom"] = allocation.moved_from;
  return document.dump();
}

std::string device_list(const std::vector<GpuGrant>& gpus) {
  std::string list;
  for (const GpuGrant& gpu : gpus) {
    if (!list.empty()) list += ',';
    list += gpu.uuid.empty() ? std::to_string(gpu.index) : gpu.uuid;
  }
  return list;
}

}  // namespace cellshare
