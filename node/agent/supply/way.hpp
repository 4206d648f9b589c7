#pragma once

#include <map>

#include "node/agent/gpus/gpus.hpp"
#include "node/agent/kubelet/container_runtime.hpp"
#include "node/agent/supply/cdi.hpp"

namespace cellshare::agent {

enum class DriverSource {
  kAuto,
  kSpec,      // the toolkit's CDI spec
  kVariable,  // NVIDIA's runtime, which acts on NVIDIA_VISIBLE_DEVICES
  kFiles,     // the libraries beside NVML
};

struct SupplyOptions {
  DriverSource source = DriverSource::kAuto;
  std::filesystem::path cdi_dir = "/var/run/cdi";
  std::filesystem::path runtime_socket;                              // empty for the usual ones
  std::filesystem::path driver_dir = "/home/kubernetes/bin/nvidia";  // as on the host
};

// How NVIDIA's driver gets into this node's containers.
struct Way {
  DriverSource source = DriverSource::kVariable;
  std::optional<cdi::Edits> edits;  // if the runtime has CDI
  std::vector<HostPath> folders;    // otherwise these two are for kubelet to mount
  std::vector<HostPath> files;
  std::map<std::string, std::string> variables;  // which a pod's own replace
  std::string description;                       // follows "containers get it"

  bool operator==(const Way&) const = default;
};

class WayFinder {
 public:
  WayFinder(HostPaths host, SupplyOptions options)
      : host_(std::move(host)), options_(std::move(options)) {}

  // `runtime` is nothing if it could not be asked.
  Way find(const Hardware& hardware, const std::optional<ContainerRuntime>& runtime);

 private:
  struct Reading {
    std::pair<std::string, std::string> of;  // the spec's text, and the driver's version
    std::optional<cdi::Edits> edits;
  };

  std::optional<Way> by_spec(const Hardware& hardware);
  std::optional<Way> by_files(const Hardware& hardware, const ContainerRuntime& runtime) const;
  bool variable_is_ignored() const;

  const HostPaths host_;
  const SupplyOptions options_;
  std::map<std::filesystem::path, Reading> readings_;  // since YAML is slow to parse
};

}  // namespace cellshare::agent
