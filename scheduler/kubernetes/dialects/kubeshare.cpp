#include "scheduler/kubernetes/dialects/kubeshare.hpp"

#include "annotations/inventory.hpp"
#include "annotations/keys.hpp"
#include "base/quantity.hpp"
#include "scheduler/kubernetes/dialects/sharedgpu.hpp"

namespace cellshare::kubeshare {
namespace {

constexpr std::int64_t kWholeThreshold = 1'000'000;

std::int64_t parse_threshold(std::string_view key, std::string_view text) {
  const auto part = parse_quantity(text, kWholeThreshold);
  if (!part || part->value == 0 || part->value > kWholeThreshold) {
    reject("{} is {}; write a part above 0 and up to 1, such as 0.8", key, quote(text));
  }
  return part->value;
}

}  // namespace

bool is_result(std::string_view key) {
  return key == "sharedgpu/gpu_manager_port";
}

// It keeps the request in labels, and overwrites the annotations.
std::vector<std::string_view> overwritten_keys(JsonView pod) {
  const JsonView results = pod["metadata"]["annotations"];
  const JsonView labels = pod["metadata"]["labels"];
  if (results[keys::kUuid].text().empty() || !results[keys::kAllocation].text().empty() ||
      !(labels[keys::kRequest] || labels[keys::kLimit]))
    return {};
  return {keys::kMemory, keys::kModel};
}

std::vector<GpuGrant> read_grants(JsonView pod) {
  const JsonView results = pod["metadata"]["annotations"];
  const auto devices = tokens(results[keys::kUuid].text(), ",");
  if (devices.empty()) return {};
  const Request request = sharedgpu::read_request({key_values(pod["metadata"]["labels"])}, "", {});
  if (!request.wants_gpus()) reject("it names GPUs in {}, but has no request labels", keys::kUuid);
  const Demand& demand = request.demands.front();
  const auto total = parse_integer(trim(results[keys::kMemory].text())).value_or(0);
  const std::int64_t bytes = total > 0 ? total / std::ssize(devices) : demand.memory_bytes;

  std::vector<GpuGrant> grants;
  for (const auto device : devices) {
    GpuGrant& grant = grants.emplace_back(
        GpuGrant{.share = demand.share, .memory_bytes = std::min(bytes, kMostGpuBytes)});
    const auto index = parse_integer(device);
    if (index && *index >= 0 && *index < kMostGpusPerNode) {
      grant.index = static_cast<int>(*index);
    } else {
      grant.uuid = device;
    }
  }
  return grants;
}

std::string read_gang_name(const PodKeys& read, std::string_view ns) {
  return read.scoped(ns, keys::kGroupAlias);
}

std::optional<int> read_minimum(const PodKeys& read) {
  const auto headcount = read(keys::kHeadcount, parse_members);
  const auto threshold = read(keys::kThreshold, parse_threshold).value_or(kWholeThreshold);
  if (!headcount) return std::nullopt;
  return std::max(
      1, static_cast<int>((*headcount * threshold + kWholeThreshold / 2) / kWholeThreshold));
}

bool describes_gang(const PodKeys& read) {
  return read(keys::kHeadcount, parse_members) || read(keys::kThreshold, parse_threshold);
}

}  // namespace cellshare::kubeshare
