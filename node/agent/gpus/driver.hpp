#pragma once

#include <memory>

#include "node/agent/gpus/gpus.hpp"

namespace cellshare::agent {

// One vendor's view of the node. Calls come one at a time.
class Driver {
 public:
  virtual ~Driver() = default;

  // The GPUs as they are now, at least one. Throws the reason if there is none.
  virtual Hardware discover() = 0;
  virtual GpuUse measure(const FoundGpu& gpu) = 0;
  virtual void release() {}
};

std::unique_ptr<Driver> nvidia_driver(HostPaths paths, std::vector<std::uint64_t> fatal_xids);
std::unique_ptr<Driver> amd_driver(HostPaths paths);

}  // namespace cellshare::agent
