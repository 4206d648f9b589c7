#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "node/agent/chore.hpp"
#include "node/agent/gpus/memory_guard.hpp"
#include "node/agent/gpus/usage_monitor.hpp"
#include "node/agent/publisher.hpp"
#include "node/agent/rivals.hpp"
#include "node/agent/slots.hpp"
#include "node/agent/vendor_offer.hpp"
#include "platform/http/server.hpp"

namespace cellshare::agent {

// Puts the parts together, and runs until destroyed.
class Agent {
 public:
  // Throws InputError.
  explicit Agent(Options options);

 private:
  std::map<std::string, http::Route> routes();
  std::string_view unready_because() const;
  bool driver_is_wanted() const;
  void discover();
  void catch_up();
  void annotate(const std::stop_token& stop);
  void offer_slots();
  void offer_gpus(const std::stop_token& stop);
  VendorPods::Machine machine();
  void sample(const std::stop_token& stop);

  const Options options_;
  kube::Api api_;
  Gpus gpus_;
  KnownHardware hardware_;
  NodeWatch node_;
  NodePods pods_;
  PodResources pod_resources_;
  Publisher publisher_;
  Rivals rivals_;
  UsageMonitor usage_;
  MemoryGuard guard_;
  DriverSupply supply_;
  std::optional<LimiterFiles> limiter_;
  Slots slots_;
  std::optional<DevicePlugin> plugin_;
  VendorPods vendor_pods_;
  VendorOffer vendor_offer_;
  std::mutex noting_;
  std::string rival_;
  std::vector<UnbookedPod> unbooked_;  // as kubelet last showed them
  Complaint identifying_{"finding the GPUs of pods without a booking"};
  Complaint listing_holders_{"asking kubelet for its pods' devices"};
  Complaint supplying_{"preparing the driver for containers"};
  Complaint guarding_{"guarding GPU memory"};
  std::atomic<bool> discovered_ = false;
  std::atomic<bool> in_use_ = false;  // some process was on a GPU at the last sample
  std::atomic<bool> released_ = false;
  std::mutex discovering_;
  std::atomic<bool> registered_ = false;
  http::Server server_;
  std::vector<std::jthread> chores_;
};

}  // namespace cellshare::agent
