#pragma once

#include <filesystem>
#include <map>
#include <memory>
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

// Answers kubelet, on several threads at once. An exception's message becomes the pod's event.
class DeviceHandler {
 public:
  virtual ~DeviceHandler() = default;

  // Just before `allocate`, with the devices that no container holds yet. So it leaves out those
  // that are inherited from an init container. Throwing fails the pod.
  virtual void take(const std::vector<std::string>& ids) = 0;
  // When a pod is admitted, for each container in order; kubelet does not say which. Throwing fails
  // the pod.
  virtual ContainerExtras allocate(const std::vector<std::string>& ids) = 0;
  // Before each start of a container. After a throw, kubelet tries again.
  virtual void pre_start(const std::vector<std::string>& ids, const std::stop_token& stop) = 0;
};

// Offers kubelet a fixed list of devices, all healthy, until destroyed.
class DevicePlugin {
 public:
  DevicePlugin(const std::filesystem::path& kubelet_dir, std::string resource,
               std::vector<std::string> ids, DeviceHandler& handler);
  ~DevicePlugin();
  DevicePlugin(const DevicePlugin&) = delete;
  DevicePlugin& operator=(const DevicePlugin&) = delete;

  // Serves and registers anew unless kubelet is watching; call it often. Throws InputError.
  void keep_registered();

 private:
  class Session;

  const std::filesystem::path folder_;
  const std::string resource_;
  const std::vector<std::string> ids_;
  DeviceHandler& handler_;
  std::unique_ptr<Session> session_;
};

}  // namespace cellshare::agent
