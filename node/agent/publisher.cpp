#include "node/agent/publisher.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "annotations/keys.hpp"
#include "base/error.hpp"
#include "node/agent/events.hpp"

namespace cellshare::agent {
namespace {

using Json = nlohmann::json;

// A driver's message need not be UTF-8.
std::string json_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string matrix_text(const LinkMatrix& links) {
  Json rows = Json::array();
  std::vector<int> row(links.size());
  for (int a = 0; a < links.size(); ++a) {
    for (int b = 0; b < links.size(); ++b) row[b] = a == b ? link_score::kSelf : links.at(a, b);
    rows.push_back(row);
  }
  return rows.dump();
}

// What an earlier run of the agent left, so that a restart repeats no event and misses none.
std::vector<GpuDevice> inventory_on(const NodeState& node) {
  const auto found = node.annotations.find(std::string(keys::kGpus));
  if (found == node.annotations.end()) return {};
  try {
    return read_inventory(found->second);
  } catch (const InputError&) {
    return {};
  }
}

const GpuDevice* same_gpu(const std::vector<GpuDevice>& devices, const GpuDevice& wanted) {
  const auto found = std::ranges::find_if(devices, [&](const GpuDevice& each) {
    const bool named = !each.uuid.empty() && !wanted.uuid.empty();
    return named ? each.uuid == wanted.uuid : each.index == wanted.index;
  });
  return found == devices.end() ? nullptr : &*found;
}

std::string gpu_title(const GpuDevice& gpu) {
  return fmt::format("GPU {} ({})", gpu.index, gpu.uuid.empty() ? gpu.model : gpu.uuid);
}

}  // namespace

Publisher::Publisher(kube::Api& api, std::string topology_key)
    : api_(api), topology_key_(std::move(topology_key)) {}

void Publisher::publish(const std::shared_ptr<const NodeState>& node,
                        const std::shared_ptr<const Hardware>& hardware, const NodeNotes& notes,
                        const std::stop_token& stop) {
  if (!node || hardware->gpus.empty()) return;
  if (node == settled_node_ && hardware == settled_hardware_ && notes == settled_notes_) return;
  if (!announced_) announced_ = inventory_on(*node);
  annotate(*node, *hardware, notes, stop);
  announce_health(*node, *hardware, stop);
  settled_node_ = node;
  settled_hardware_ = hardware;
  settled_notes_ = notes;
}

void Publisher::annotate(const NodeState& node, const Hardware& hardware, const NodeNotes& notes,
                         const std::stop_token& stop) {
  Json changes = Json::object();
  const auto want = [&](const std::string& key, const std::string& value) {
    const auto found = node.annotations.find(key);
    if (found != node.annotations.end() && found->second == value) return;
    changes[key] = value;
  };
  want(std::string(keys::kGpus), write_inventory(hardware.devices(), notes));
  if (!topology_key_.empty()) want(topology_key_, matrix_text(hardware.links));
  if (changes.empty()) return;

  const auto reply = api_.send({.method = "PATCH",
                                .target = "/api/v1/nodes/" + http::encode(node.name),
                                .content_type = "application/merge-patch+json",
                                .body = json_text({{"metadata", {{"annotations", changes}}}})},
                               stop);
  if (!reply.ok()) reject("{}", kube::describe_failure(reply));
  spdlog::info("annotated the node {}", node.name);
}

void Publisher::announce_health(const NodeState& node, const Hardware& hardware,
                                const std::stop_token& stop) {
  const auto announce = [&](bool healthy, const std::string& message) {
    post_event(api_, node.name, {node.name, node.uid},
               {healthy ? "GPURecovered" : "GPUFailed", message, !healthy}, stop);
  };
  const std::vector<GpuDevice> before = std::exchange(*announced_, hardware.devices());
  for (const FoundGpu& gpu : hardware.gpus) {
    const GpuDevice* earlier = same_gpu(before, gpu.device);
    if (gpu.device.healthy == (earlier == nullptr || earlier->healthy)) continue;
    const std::string news =
        gpu.device.healthy ? " works again" : " has failed and takes no new pod: " + gpu.fault;
    announce(gpu.device.healthy, gpu_title(gpu.device) + news);
  }
  for (const GpuDevice& earlier : before) {
    if (!earlier.healthy || same_gpu(*announced_, earlier) != nullptr) continue;
    announce(false, gpu_title(earlier) + " is no longer found");
  }
}

}  // namespace cellshare::agent
