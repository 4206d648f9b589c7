#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "config/config.hpp"
#include "scheduler/engine/shared_engine.hpp"

namespace cellshare {

// What the server's threads share.
class Cluster {
 public:
  SharedEngine::Lock engine() { return shared.lock(); }
  void tell(Event event) { engine()->handle(std::move(event), clock_now()); }

  std::shared_ptr<const Config> config() const {
    const std::lock_guard lock(config_mutex_);
    return config_;
  }
  void set_config(std::shared_ptr<const Config> config) {
    tell(event::Configured{config->settings.rules});
    const std::lock_guard lock(config_mutex_);
    config_ = std::move(config);
  }

  bool ready() const {
    return nodes_listed && pods_listed && slices_listed && quotas_listed && !stopping;
  }
  // Whether this replica may place pods.
  bool leads() const { return ready() && term != 0 && term == fenced_term; }

  SharedEngine shared;
  std::atomic<bool> nodes_listed = false;
  std::atomic<bool> pods_listed = false;
  std::atomic<bool> slices_listed = false;
  std::atomic<bool> quotas_listed = false;
  std::atomic<std::uint64_t> term = 0;         // 0 for a follower; changes under the engine's lock
  std::atomic<std::uint64_t> fenced_term = 0;  // no Binding from before this term can still land
  std::atomic<bool> stopping = false;

 private:
  mutable std::mutex config_mutex_;
  std::shared_ptr<const Config> config_ = std::make_shared<const Config>();
};

}  // namespace cellshare
