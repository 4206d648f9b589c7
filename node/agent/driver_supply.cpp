#include "node/agent/driver_supply.hpp"

#include <spdlog/spdlog.h>

#include "base/error.hpp"
#include "node/agent/gpus/nvidia_folders.hpp"
#include "node/agent/supply/driver_files.hpp"

namespace cellshare::agent {
namespace {

constexpr const char* kDriverDevice = "driver";

// Kubelet keeps a pod's mounts for its life, and a runtime makes a folder for one that has
// vanished. With a link of ours between, that cannot happen among the host's libraries.
std::filesystem::path link_for(const Options& options, const HostPath& file) {
  return options.state_dir / "driver" / file.on_host.filename();
}

}  // namespace

void DriverSupply::refresh(const Hardware& hardware) {
  if (hardware.gpus.empty()) return;
  auto runtime = ask_runtime(options_.host.root, options_.supply.runtime_socket);
  if (!runtime) runtime = runtime_;
  // While the driver is down, the last way is the best guess for when it is back.
  Way way = hardware.is_nvidia() ? finder_.find(hardware, runtime) : way_.value_or(Way{});
  if (way.edits) cdi::publish(options_.supply.cdi_dir, kDriverDevice, *way.edits);
  link_files(way.files);
  if (!way.description.empty() && description() != way.description)
    spdlog::info("containers get the driver {}", way.description);
  const std::lock_guard lock(mutex_);
  runtime_ = runtime;
  way_ = std::move(way);
}

void DriverSupply::link_files(const std::vector<HostPath>& files) const {
  for (const HostPath& file : files) {
    const std::filesystem::path link = link_for(options_, file);
    if (std::error_code absent; read_symlink(link, absent) == file.on_host) continue;
    create_directories(link.parent_path());
    remove(link);
    create_symlink(file.on_host, link);
  }
}

std::optional<std::string> DriverSupply::description() const {
  const std::lock_guard lock(mutex_);
  return way_ ? std::optional(way_->description) : std::nullopt;
}

std::pair<Way, bool> DriverSupply::way_and_crio() const {
  const std::lock_guard lock(mutex_);
  return {way_.value_or(Way{}), runtime_ && runtime_->is_crio};
}

ContainerExtras DriverSupply::extras(const std::string& name,
                                     const std::filesystem::path& folder) const {
  const auto [way, crio] = way_and_crio();
  ContainerExtras extras{.mounts = way.folders, .variables = way.variables};
  for (const HostPath& file : way.files)
    extras.mounts.push_back({link_for(options_, file), file.in_container});
  if (way.edits) extras.cdi_devices.push_back(cdi::device_name(kDriverDevice));
  // CRI-O refuses a privileged container a device at a path that the host has, such as /dev.
  if (crio) {
    extras.cdi_devices.push_back(cdi::device_name(name));
  } else {
    extras.devices.push_back({folder, "/dev", true});
  }
  return extras;
}

void DriverSupply::fill(const std::string& name, const std::filesystem::path& folder,
                        DeviceFiles files, const Hardware& hardware) const {
  const auto [way, crio] = way_and_crio();
  // NVIDIA's runtime would make it. Otherwise the container would run without CUDA.
  if (way.source != DriverSource::kVariable && files.contains("nvidiactl") &&
      !files.contains("nvidia-uvm")) {
    load_uvm(driver_root(options_.host, hardware.libraries));
    for (const char* file : {"nvidia-uvm", "nvidia-uvm-tools"}) {
      if (exists(hardware.dev / file)) files.insert(file);
    }
    if (!files.contains("nvidia-uvm")) {
      reject(
          "the node has no /dev/nvidia-uvm yet; once its driver is installed, `nvidia-modprobe -u "
          "-c=0` makes it");
    }
  }
  copy_device_files(files, hardware.dev, folder);
  if (crio) {
    cdi::publish(options_.supply.cdi_dir, name,
                 cdi::device_nodes(folder, {files.begin(), files.end()}));
  }
}

void DriverSupply::withdraw(const std::string& name) const {
  if (way_and_crio().second) cdi::withdraw(options_.supply.cdi_dir, name);
}

}  // namespace cellshare::agent
