#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "node/agent/kubelet/device_plugin.hpp"

// The Container Device Interface: files that tell a runtime what to add to a container. The runtime
// reads them at each creation, so unlike kubelet's record of a pod they can follow a new driver.
namespace cellshare::agent::cdi {

// What a device adds to a container, as JSON.
using Edits = std::string;

// The mounts, hooks and variables that a spec of NVIDIA's toolkit has for all GPUs alike. Nothing
// if the text is any other spec, or for another version of the driver.
std::optional<Edits> driver_edits(const std::string& spec, std::string_view driver_version);
Edits mounting(const std::vector<HostPath>& mounts);
// Leaves the driver to NVIDIA's runtime.
Edits nothing();
// The files below `folder`, at the same places below /dev.
Edits device_nodes(const std::filesystem::path& folder,
                   const std::vector<std::filesystem::path>& files);

// The name by which a container asks for one of our devices.
std::string device_name(std::string_view device);
// Writes its spec, if that differs. Throws if it cannot.
void publish(const std::filesystem::path& folder, std::string_view device, const Edits& edits);
void withdraw(const std::filesystem::path& folder, std::string_view device);

}  // namespace cellshare::agent::cdi
