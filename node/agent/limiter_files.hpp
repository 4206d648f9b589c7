#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "node/agent/hardware.hpp"
#include "node/agent/kubelet/device_plugin.hpp"
#include "node/agent/node_pod.hpp"

namespace cellshare::agent {

// Gives containers the limiter. It then works without the agent; the files are described in
// node/limiter/account_file.h. Thread-safe.
class LimiterFiles {
 public:
  // Copies the library to where containers can have it. Throws InputError.
  LimiterFiles(const std::filesystem::path& library, const std::filesystem::path& state_dir,
               const std::filesystem::path& proc);

  // Both take the folder that a slot has for the container.
  std::vector<HostPath> mounts(const std::filesystem::path& container) const;
  void fill(const std::filesystem::path& container, const NodePod& pod, const ContainerGrants& user,
            const Hardware& hardware);

  // `pods` is all that the node has.
  void remove_stale_accounts(const std::vector<NodePod>& pods);
  const std::filesystem::path& accounts() const { return accounts_; }

 private:
  const std::filesystem::path library_;
  const std::filesystem::path accounts_;
  const std::filesystem::path locks_;
  std::mutex mutex_;
  std::map<std::string, std::chrono::steady_clock::time_point> last_known_;  // by file name
};

}  // namespace cellshare::agent
