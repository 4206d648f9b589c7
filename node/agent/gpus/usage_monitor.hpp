#pragma once

#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

#include "node/agent/gpus/gpus.hpp"
#include "node/agent/gpus/pod_meter.hpp"
#include "node/agent/node_pod.hpp"

namespace cellshare::agent {

// Measures each GPU and each pod's part in it. Thread-safe.
class UsageMonitor {
 public:
  UsageMonitor(Gpus& gpus, HostPaths paths, std::string node_name);

  // Call every few seconds. Returns the use by GPU index.
  std::vector<GpuUse> sample(const Hardware& hardware, const std::vector<NodePod>& pods,
                             const std::vector<DeviceHolder>& holders);

  // The last sample and each pod's totals, as a Prometheus page.
  std::string metrics() const;

 private:
  Gpus& gpus_;
  HostPaths paths_;
  std::string node_name_;
  mutable std::mutex mutex_;
  std::string page_;
  PodMeter meter_;
};

// Keeps dcgm-exporter's --hpc-job-mapping-dir current: for each GPU in use, a file named by its
// index with a "namespace/pod" line for each pod. Writes only what changed. Throws InputError.
void write_job_mapping(const std::filesystem::path& folder, const Hardware& hardware,
                       const std::vector<NodePod>& pods);

}  // namespace cellshare::agent
