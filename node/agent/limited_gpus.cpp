#include "node/agent/limited_gpus.hpp"

#include "node/agent/gpus/attribution.hpp"
#include "node/limiter/account_file.h"

namespace cellshare::agent {

std::vector<LimitedGpu> limited_gpus(const NodePod& pod, const ContainerGrants& user,
                                     const Hardware& hardware) {
  std::vector<LimitedGpu> gpus;
  if (!hardware.is_nvidia() || user.gpus.size() > kMostLimitedGpus) return gpus;
  bool has_all = true;
  for (const GpuGrant& grant : user.gpus) {
    for (const FoundGpu& gpu : hardware.gpus) {
      const GpuDevice& device = gpu.device;
      if (!grant_names(grant, device)) continue;
      // The scheduler books no bytes where it did not know the GPU's size.
      const std::int64_t cap = grant.memory_bytes > 0
                                   ? grant.memory_bytes
                                   : device.memory_bytes * grant.share / kWholeGpu;
      gpus.push_back({device, grant.share, cap, device.uuid + '.' + account_owner(pod, user)});
      has_all = has_all && grant.share == kWholeGpu && cap >= device.memory_bytes;
    }
  }
  if (has_all) gpus.clear();
  return gpus;
}

std::string account_owner(const NodePod& pod, const ContainerGrants& user) {
  return user.name.empty() ? pod.uid : pod.uid + '.' + user.name;
}

std::string pod_uid_of_account(const std::string& account) {
  const std::string owner = account.substr(account.find('.') + 1);
  return owner.substr(0, owner.find('.'));
}

}  // namespace cellshare::agent
