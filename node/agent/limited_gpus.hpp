#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "node/agent/hardware.hpp"
#include "node/agent/node_pod.hpp"

// Who is limited on which GPU, and under which account. A `user` is a container with a demand of
// its own, or without a name, all the containers of a pod that share one.
namespace cellshare::agent {

struct LimitedGpu {
  const GpuDevice& device;
  int request;
  std::int64_t cap;     // in bytes; 0 for none
  std::string account;  // its file's name
};

// Empty for a user that needs no limiter, or cannot have one.
std::vector<LimitedGpu> limited_gpus(const NodePod& pod, const ContainerGrants& user,
                                     const Hardware& hardware);

// The name by which the limiter tells its own accounts from its neighbours'.
std::string account_owner(const NodePod& pod, const ContainerGrants& user);
std::string pod_uid_of_account(const std::string& account);

}  // namespace cellshare::agent
