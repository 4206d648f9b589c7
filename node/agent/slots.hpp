#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "node/agent/driver_supply.hpp"
#include "node/agent/known_hardware.hpp"
#include "node/agent/kubelet/device_plugin.hpp"
#include "node/agent/kubelet/pod_resources.hpp"
#include "node/agent/limiter_files.hpp"
#include "node/agent/node_pods.hpp"
#include "node/agent/options.hpp"

namespace cellshare::agent {

// "slot-0" and so on. Kubelet records them, so they must be the same after a restart.
std::vector<OfferedDevice> slot_ids(std::int64_t pod_capacity);

// Hands containers their GPUs. Kubelet asks what to add to a container before it says whose that
// is, so it is given an empty folder, which is filled just before the container starts.
// The runtime copies the folder then, so no later change reaches a running container.
//
// A slot has a folder for each container that it serves, in the order in which kubelet asked.
class Slots : public DeviceHandler {
 public:
  // `catch_up` brings the hardware and the supply up to date, if they may not be.
  Slots(const Options& options, const KnownHardware& hardware, const NodePods& pods,
        PodResources& pod_resources, const DriverSupply& supply,
        std::optional<LimiterFiles>& limiter, std::function<void()> catch_up);

  std::vector<std::string> prefer(const Choice& choice, const std::stop_token& stop) override;
  ContainerExtras allocate(const std::vector<std::string>& ids) override;
  void pre_start(const std::vector<std::string>& ids, const std::stop_token& stop) override;

 private:
  struct Owner {
    std::string pod_uid;
    std::string container;
  };
  struct Holder {
    NodePod pod;
    std::string container;
  };

  std::filesystem::path folder_of(const std::string& id, std::size_t position) const;
  std::size_t folder_count(const std::string& id) const;
  void fill(const std::string& id, std::size_t position, const NodePod& pod,
            const ContainerGrants& user);
  std::vector<DeviceHolder> holders_of(const std::string& id, const std::stop_token& stop);
  Holder holder_of(const std::string& id, const std::stop_token& stop);

  const Options& options_;
  const KnownHardware& hardware_;
  const NodePods& pods_;
  PodResources& pod_resources_;
  const DriverSupply& supply_;
  std::optional<LimiterFiles>& limiter_;
  const std::function<void()> catch_up_;
  std::mutex mutex_;
  std::map<std::string, Owner> owners_;  // by slot, whom it was filled for since Allocate
};

}  // namespace cellshare::agent
