#pragma once

#include <string>
#include <vector>

#include "node/agent/hardware.hpp"
#include "node/agent/node_watch.hpp"

namespace cellshare::agent {

// A GPU or MIG instance as the vendor's own plugin would advertise it. With the same id, kubelet
// keeps a running pod's device from others whichever plugin serves the node next.
struct VendorDevice {
  std::string resource;
  std::string id;
  GpuDevice device;
  std::vector<std::string> aliases;  // the other ids that such a plugin can be set to use

  // Of any such plugin. "::N" or "/vgpuN" at its end is one of several shares.
  bool is_named(std::string_view other_id) const;
  GpuGrant grant() const { return {device.index, kWholeGpu, device.memory_bytes, device.uuid}; }
};

std::vector<VendorDevice> vendor_devices(const Hardware& hardware, const NodeState& node);

}  // namespace cellshare::agent
