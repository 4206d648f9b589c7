#include "scheduler/usage/gpu_finder.hpp"

#include "base/text.hpp"

namespace cellshare {
namespace {

// "10.0.0.7:5000" and "[fd00::7]:5000", as a scrape's `instance` has them.
std::string_view without_port(std::string_view host) {
  if (host.starts_with('[')) return host.substr(1, host.find(']') - 1);
  return host.substr(0, host.rfind(':'));
}

}  // namespace

GpuFinder::GpuFinder(const NodeSpecs& nodes) : nodes_(nodes) {
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (std::size_t gpu = 0; gpu < nodes[node]->gpus.size(); ++gpu) {
      const std::string& uuid = nodes[node]->gpus[gpu].device.uuid;
      if (!uuid.empty()) by_uuid_[uuid] = {node, gpu};
    }
    for (const std::string& address : nodes[node]->addresses) {
      const auto [entry, added] = by_host_.emplace(address, node);
      if (!added && entry->second != node) entry->second.reset();
    }
  }
  for (std::size_t node = 0; node < nodes.size(); ++node) by_host_[nodes[node]->name] = node;
}

std::optional<std::size_t> GpuFinder::find_node(std::string_view host) const {
  auto found = by_host_.find(host);
  if (found == by_host_.end()) found = by_host_.find(without_port(host));
  return found == by_host_.end() ? std::nullopt : found->second;
}

std::optional<GpuAddress> GpuFinder::find(const UsageSource& source, JsonView labels) const {
  std::string_view uuid;
  for (const std::string& label : source.uuid_labels) {
    if (uuid.empty()) uuid = labels[label].text();
  }
  if (const auto found = by_uuid_.find(uuid); found != by_uuid_.end()) return found->second;

  std::optional<std::size_t> node;
  for (const std::string& label : source.node_labels) {
    if (!node) node = find_node(labels[label].text());
  }
  std::optional<std::int64_t> index;
  for (const std::string& label : source.index_labels) {
    if (!index) index = parse_integer(labels[label].text());
  }
  if (!node || !index) return std::nullopt;
  const auto& gpus = nodes_[*node]->gpus;
  for (std::size_t gpu = 0; gpu < gpus.size(); ++gpu) {
    const GpuDevice& device = gpus[gpu].device;
    // Two UUIDs of one form that differ are two cards. AMD's exporter has a form of its own.
    const bool other_card = uuid.starts_with("GPU-") && device.uuid.starts_with("GPU-");
    if (device.index == *index && !other_card && gpus[gpu].instance < 0)
      return GpuAddress{*node, gpu};
  }
  return std::nullopt;
}

}  // namespace cellshare
