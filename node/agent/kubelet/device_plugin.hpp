#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

namespace cellshare::agent {

struct HostPath {
  std::filesystem::path on_host;
  std::filesystem::path in_container;
  bool writable = false;

  bool operator==(const HostPath&) const = default;
};

// What kubelet adds to a container. It records this once, and reuses it at every restart.
struct ContainerExtras {
  std::vector<HostPath> devices;  // a folder stands for the device files in it
  std::vector<HostPath> mounts;
  std::vector<std::string> cdi_devices;
  std::map<std::string, std::string> variables;
};

struct OfferedDevice {
  std::string id;
  bool healthy = true;

  bool operator==(const OfferedDevice&) const = default;
};

// What kubelet lets the plugin choose among for one container.
struct Choice {
  std::vector<std::string> available;  // in no order
  std::vector<std::string> inherited;  // from an init container; these must be chosen
  std::size_t size = 0;
};

// Answers kubelet, on several threads at once. An exception's message becomes the pod's event.
class DeviceHandler {
 public:
  virtual ~DeviceHandler() = default;

  // Just before `allocate`, unless the container inherits all its devices. Throwing fails the pod.
  virtual std::vector<std::string> prefer(const Choice& choice, const std::stop_token& stop) = 0;
  // When a pod is admitted, for each container in order; kubelet does not say which. Throwing fails
  // the pod.
  virtual ContainerExtras allocate(const std::vector<std::string>& ids) = 0;
  // Before each start of a container. After a throw, kubelet tries again.
  virtual void pre_start(const std::vector<std::string>& ids, const std::stop_token& stop) = 0;
};

// Offers kubelet the devices of one resource, until destroyed.
class DevicePlugin {
 public:
  DevicePlugin(const std::filesystem::path& kubelet_dir, std::string socket, std::string resource,
               DeviceHandler& handler);
  ~DevicePlugin();
  DevicePlugin(const DevicePlugin&) = delete;
  DevicePlugin& operator=(const DevicePlugin&) = delete;

  void offer(std::vector<OfferedDevice> devices);
  // Serves and registers anew unless kubelet is watching; call it often. Throws InputError.
  void keep_registered();

 private:
  class Session;

  std::vector<OfferedDevice> devices() const;

  const std::filesystem::path folder_;
  const std::string socket_;
  const std::string resource_;
  DeviceHandler& handler_;
  mutable std::mutex mutex_;
  std::vector<OfferedDevice> devices_;
  std::atomic<std::uint64_t> changes_ = 0;
  std::unique_ptr<Session> session_;
};

}  // namespace cellshare::agent
