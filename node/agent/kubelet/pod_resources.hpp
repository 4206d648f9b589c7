#pragma once

#include <chrono>
#include <filesystem>
#include <mutex>
#include <set>
#include <vector>

#include "node/agent/node_pod.hpp"

namespace cellshare::agent {

// Asks kubelet who holds which device, well within its rate limit. Thread-safe.
class PodResources {
 public:
  struct Listing {
    std::vector<std::pair<std::string, std::string>> pods;  // namespace and name
    std::vector<DeviceHolder> holders;
  };

  explicit PodResources(const std::filesystem::path& kubelet_dir);

  // As of some moment after the call began; callers that wait together share one answer. Kubelet
  // leaves out ordinary init containers. Throws InputError.
  Listing listing();
  std::vector<DeviceHolder> list() { return listing().holders; }
  // The resources of which some plugin offers a healthy device. Throws InputError.
  std::set<std::string> offered() const;

 private:
  using Clock = std::chrono::steady_clock;

  const std::filesystem::path socket_;
  std::mutex mutex_;
  Clock::time_point last_attempt_;
  Clock::time_point listed_at_;  // when the call that gave listing_ began
  Listing listing_;
};

}  // namespace cellshare::agent
