#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "annotations/keys.hpp"
#include "node/agent/supply/way.hpp"

namespace cellshare::agent {

struct Options {
  std::string node_name;
  std::string kubeconfig;
  std::string listen = "127.0.0.1:8890";
  std::string topology_annotation{keys::kTopology};  // empty: none is written

  HostPaths host;
  SupplyOptions supply;
  std::filesystem::path kubelet_dir = "/var/lib/kubelet";
  std::filesystem::path job_mapping_dir;  // empty: none is kept
  std::filesystem::path limiter;          // the library; empty: pods are not limited
  // Kubelet is told of it, so the agent must see it where the host does.
  std::filesystem::path state_dir = "/var/lib/cellshare";

  std::vector<std::uint64_t> fatal_xids = reset_xids();
  bool guards_memory = true;
  std::chrono::milliseconds memory_patience = std::chrono::seconds(30);
  // By then an operator has labelled a new node, and its plugin's pod is there.
  std::chrono::milliseconds new_node_for = std::chrono::minutes(10);
  bool offers_vendor_resource = true;
  std::chrono::milliseconds take_over_after = std::chrono::seconds(30);
  // Longer than a failover of the scheduler.
  std::chrono::milliseconds booking_patience = std::chrono::seconds(20);
  std::chrono::milliseconds discover_interval = std::chrono::seconds(5);
  std::chrono::milliseconds sample_interval = std::chrono::seconds(5);
};

}  // namespace cellshare::agent
