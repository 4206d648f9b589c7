#pragma once

// Our own keys, under sharedgpu/. Each function throws InputError, which names the key and the fix.

#include <span>
#include <string_view>

#include "scheduler/kubernetes/keys_reader.hpp"
#include "scheduler/model/pod.hpp"

namespace cellshare {

struct ContainerName {
  std::string_view name;
  bool init = false;  // and no sidecar
};

namespace sharedgpu {

// A misspelt key would start the pod with no GPU, or with more than was meant.
void reject_unknown_keys(const PodKeys& keys);

// All but the node's own resources. The containers are in the order that they start.
// The last is what it asks for if its keys ask for nothing.
Request read_request(const PodKeys& read, std::string_view ns,
                     std::span<const ContainerName> containers, std::vector<Demand> of_vendor = {});

Sharing read_sharing(const PodKeys& read, std::string_view ns);

}  // namespace sharedgpu

}  // namespace cellshare
