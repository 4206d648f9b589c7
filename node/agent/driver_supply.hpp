#pragma once

#include <mutex>

#include "node/agent/device_files.hpp"
#include "node/agent/options.hpp"

namespace cellshare::agent {

// Gets the driver, and a folder of device files, into containers in the way that suits this node.
// Thread-safe.
class DriverSupply {
 public:
  explicit DriverSupply(const Options& options)
      : options_(options), finder_(options.host, options.supply) {}

  // Chooses the way anew, and writes what it needs. Call it every few seconds, one call at a time.
  // Throws if it cannot write.
  void refresh(const Hardware& hardware);
  // Nothing until the first refresh. Empty for a driver that needs no libraries from the host.
  std::optional<std::string> description() const;

  // `name` is the folder's own among all slots.
  ContainerExtras extras(const std::string& name, const std::filesystem::path& folder) const;
  // Makes the folder hold exactly these files. Throws if a container could not use them.
  void fill(const std::string& name, const std::filesystem::path& folder, DeviceFiles files,
            const Hardware& hardware) const;
  void withdraw(const std::string& name) const;

 private:
  std::pair<Way, bool> way_and_crio() const;
  void link_files(const std::vector<HostPath>& files) const;

  const Options& options_;
  WayFinder finder_;
  mutable std::mutex mutex_;
  std::optional<ContainerRuntime> runtime_;  // as it last answered
  std::optional<Way> way_;
};

}  // namespace cellshare::agent
