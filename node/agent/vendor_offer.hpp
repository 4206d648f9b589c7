#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "node/agent/vendor_pods.hpp"

namespace cellshare::agent {

// Advertises the node's GPUs under the vendor's names, for as long as nobody else does.
class VendorOffer {
 public:
  VendorOffer(const Options& options, PodResources& pod_resources, VendorPods& pods)
      : options_(options), pod_resources_(pod_resources), pods_(pods) {}

  // Call it often, from one thread. It registers a name once the node's annotation has it and the
  // slots are on offer, so that the scheduler never takes it for another plugin's. Throws
  // InputError.
  void refresh(const NodeState& node, const std::vector<VendorDevice>& devices, bool has_rival,
               bool rival_serves, bool has_slots);
  // For that annotation, and nothing before the first refresh. Thread-safe.
  std::optional<std::vector<std::string>> names() const;
  // Whether it has registered all of them. Thread-safe.
  bool settled() const { return settled_; }

 private:
  struct Offer {
    std::unique_ptr<DeviceHandler> handler;
    std::unique_ptr<DevicePlugin> plugin;
  };

  bool may_begin(const NodeState& node, const std::vector<std::string>& listed);
  void set_names(std::vector<std::string> names);

  const Options& options_;
  PodResources& pod_resources_;
  VendorPods& pods_;
  std::map<std::string, Offer> offers_;  // by resource
  bool offering_ = false;
  std::optional<bool> gave_way_;  // this agent has, or the one before it
  std::optional<std::chrono::steady_clock::time_point> vacant_since_;
  std::atomic<bool> settled_ = false;
  mutable std::mutex mutex_;
  std::optional<std::vector<std::string>> names_;
};

}  // namespace cellshare::agent
