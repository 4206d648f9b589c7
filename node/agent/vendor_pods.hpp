#pragma once

#include <map>
#include <mutex>
#include <set>

#include "node/agent/driver_supply.hpp"
#include "node/agent/kubelet/device_plugin.hpp"
#include "node/agent/kubelet/pod_resources.hpp"
#include "node/agent/node_pods.hpp"
#include "node/agent/vendor_ids.hpp"

namespace cellshare::agent {

// Gives the pods that ask for the vendor's resource the devices that are booked for them, and lists
// those that have no booking for the scheduler. Thread-safe.
//
// Kubelet admits one pod at a time, and lists it without devices meanwhile. That says whose they
// are, and it is checked again by identity before each container starts.
class VendorPods {
 public:
  struct Machine {
    std::shared_ptr<const Hardware> hardware;
    std::vector<VendorDevice> devices;
  };

  // `look` gives the hardware as it is now.
  VendorPods(const Options& options, const NodePods& pods, PodResources& pod_resources,
             const DriverSupply& supply, std::function<Machine()> look);

  std::unique_ptr<DeviceHandler> handler_for(std::string resource);
  // Throws InputError if kubelet does not answer.
  std::vector<UnbookedPod> unbooked(const std::vector<VendorDevice>& devices);

 private:
  class Handler;

  std::vector<std::string> prefer(const std::string& resource, const Choice& choice,
                                  const std::stop_token& stop);
  ContainerExtras allocate(const std::vector<std::string>& ids);
  void pre_start(const std::string& resource, const std::vector<std::string>& ids,
                 const std::stop_token& stop);

  std::vector<NodePod> being_admitted(const std::string& resource, const std::stop_token& stop);
  Allocation await_booking(const NodePod& pod, const std::stop_token& stop);
  std::vector<GpuGrant> fill(const std::vector<std::string>& ids);
  void remove_stale_folders();

  const Options& options_;
  const NodePods& pods_;
  PodResources& pod_resources_;
  const DriverSupply& supply_;
  const std::function<Machine()> look_;
  std::mutex mutex_;
  std::set<std::pair<std::string, std::string>> served_;  // UID and resource; it gets no more
  std::map<std::pair<std::string, std::string>, std::int64_t> given_;
  std::map<std::string, std::vector<GpuGrant>> asked_;  // by UID; no GPUs until it is booked
};

}  // namespace cellshare::agent
