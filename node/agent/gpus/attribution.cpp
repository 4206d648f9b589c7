#include "node/agent/gpus/attribution.hpp"

#include <algorithm>
#include <set>

#include "annotations/keys.hpp"
#include "base/quantity.hpp"
#include "node/agent/gpus/cgroup.hpp"
#include "node/agent/gpus/kernel_files.hpp"

namespace cellshare::agent {
namespace {

// Who was given one GPU.
struct Tenants {
  std::set<ContainerName> containers;
  bool whole = false;  // some tenant was given all of it

  bool sole() const { return whole && containers.size() == 1; }
};

// An ordinary init container has mostly ended, so it counts only while it has a process there.
void add_named_containers(const NodePod& pod, const GpuDevice& gpu, Tenants& tenants) {
  for (const ContainerGrants& own : pod.allocation->containers) {
    if (grant_on(own.gpus, gpu) != nullptr && !pod.is_ordinary_init(own.name))
      tenants.containers.insert({pod.space, pod.name, own.name});
  }
}

void add_sharing_containers(const NodePod& pod, const std::vector<DeviceHolder>& holders,
                            Tenants& tenants) {
  std::set<std::string> names;
  for (const DeviceHolder& holder : holders) {
    if (holder.resource == keys::kSlot && holder.pod == pod.name && holder.space == pod.space) {
      names.insert(holder.container);
    }
  }
  if (names.empty()) {
    for (const auto& [id, name] : pod.containers) names.insert(name);
  }
  if (names.empty()) names.emplace();
  for (const std::string& name : names) tenants.containers.insert({pod.space, pod.name, name});
}

// Vendors' plugins name a GPU by UUID, index, device file or PCI address. "::N" or "/vgpuN" after
// that is one of several shares.
void add_vendor_holder(const DeviceHolder& holder, const FoundGpu& gpu, Tenants& tenants) {
  if (!holder.resource.starts_with("nvidia.com/") && !holder.resource.starts_with("amd.com/"))
    return;
  const std::string& id = holder.device_id;
  const std::string name = id.substr(0, std::min(id.find("::"), id.find('/')));
  if (name.empty()) return;
  const bool names_gpu = name == gpu.device.uuid || name == gpu.pci_address ||
                         name == std::to_string(gpu.device.index) ||
                         (!gpu.device_files.empty() && name == gpu.device_files.front().native());
  if (!names_gpu && std::ranges::count(gpu.device.mig_instances, name, &MigInstance::uuid) == 0)
    return;
  tenants.containers.insert({holder.space, holder.pod, holder.container});
  tenants.whole = tenants.whole || (names_gpu && name == id);
}

Tenants tenants_of(const FoundGpu& gpu, const std::vector<NodePod>& pods,
                   const std::vector<DeviceHolder>& holders) {
  Tenants tenants;
  for (const NodePod& pod : pods) {
    const GpuGrant* grant = pod.allocation ? grant_on(pod.allocation->gpus, gpu.device) : nullptr;
    // Kubelet says which container has each of the vendor's devices.
    if (grant == nullptr || !pod.vendor_asks.empty()) continue;
    if (pod.allocation->containers.empty()) {
      add_sharing_containers(pod, holders, tenants);
    } else {
      add_named_containers(pod, gpu.device, tenants);
    }
    tenants.whole = tenants.whole || grant->share == kWholeGpu;
  }
  for (const DeviceHolder& holder : holders) add_vendor_holder(holder, gpu, tenants);
  // Older kubelets go on listing the devices of pods that have finished.
  std::erase_if(tenants.containers, [&](const ContainerName& name) {
    return std::ranges::none_of(
        pods, [&](const NodePod& pod) { return pod.name == name.pod && pod.space == name.space; });
  });
  return tenants;
}

std::optional<ContainerName> container_of(std::string_view cgroups,
                                          const std::vector<NodePod>& pods) {
  const auto owner = cgroup_owner(cgroups);
  if (!owner) return std::nullopt;
  const auto pod = std::ranges::find(pods, owner->pod_uid, &NodePod::uid);
  if (pod == pods.end()) return std::nullopt;
  const auto container = pod->containers.find(owner->container_id);
  return ContainerName{pod->space, pod->name,
                       container == pod->containers.end() ? "" : container->second};
}

}  // namespace

bool grant_names(const GpuGrant& grant, const GpuDevice& gpu) {
  return grant.uuid.empty() ? grant.index == gpu.index : grant.uuid == gpu.uuid;
}

const GpuGrant* grant_on(const std::vector<GpuGrant>& grants, const GpuDevice& gpu) {
  const auto found =
      std::ranges::find_if(grants, [&](const GpuGrant& each) { return grant_names(each, gpu); });
  return found == grants.end() ? nullptr : &*found;
}

std::map<ContainerName, ContainerUse> attribute_use(const FoundGpu& gpu, const GpuUse& use,
                                                    const std::vector<NodePod>& pods,
                                                    const std::vector<DeviceHolder>& holders,
                                                    const std::filesystem::path& proc) {
  Tenants tenants = tenants_of(gpu, pods, holders);
  std::map<ContainerName, std::vector<ProcessUse>> processes;
  bool strangers = false;
  bool unseen = false;  // a process that might be anybody's
  for (const ProcessUse& process : use.processes) {
    // Read anew each time, because PIDs are reused.
    const std::string cgroups = kernel_text(proc / std::to_string(process.pid) / "cgroup");
    unseen = unseen || (cgroups.empty() && process.memory_bytes > 0);
    if (const auto name = container_of(cgroups, pods)) {
      processes[*name].push_back(process);
      tenants.containers.insert(*name);
    } else {
      strangers = true;
    }
  }

  std::map<ContainerName, ContainerUse> uses;
  for (const ContainerName& name : tenants.containers) {
    const std::vector<ProcessUse>& own = processes[name];
    double utilization = 0;
    std::int64_t bytes = 0;
    for (const ProcessUse& process : own) {
      utilization += process.utilization.value_or(0);
      bytes += process.memory_bytes.value_or(0);
    }
    // Where the driver does not split a figure, it is a container's only if nobody else is there.
    const bool alone = tenants.sole() && !strangers;
    ContainerUse& result = uses[name];
    if (unseen && own.empty()) continue;
    if (use.utilization_by_process) {
      result.utilization = std::min(utilization, 1.0);
    } else if (alone) {
      result.utilization = use.utilization;
    } else if (use.memory_by_process && own.empty() && !gpu.device.mig) {
      result.utilization = 0;
    }
    if (use.memory_by_process) {
      result.memory_bytes = bytes;
    } else if (alone) {
      result.memory_bytes = use.memory_bytes;
    }
  }
  return uses;
}

std::optional<std::map<std::string, std::int64_t>> memory_by_pod(
    const GpuUse& use, const std::filesystem::path& proc) {
  constexpr std::int64_t kRounding = 64 * kMiB;
  if (!use.memory_by_process) return std::nullopt;
  std::map<std::string, std::int64_t> bytes;
  std::int64_t sum = 0;
  for (const ProcessUse& process : use.processes) {
    if (process.memory_bytes.value_or(0) == 0) continue;
    const std::string cgroups = kernel_text(proc / std::to_string(process.pid) / "cgroup");
    // The PIDs may be of another namespace, and then none of them means what it seems to.
    if (cgroups.empty()) return std::nullopt;
    if (const auto owner = cgroup_owner(cgroups)) bytes[owner->pod_uid] += *process.memory_bytes;
    sum += *process.memory_bytes;
  }
  // Memory that processes share can be counted for each of them.
  if (use.memory_bytes && sum > *use.memory_bytes + kRounding) return std::nullopt;
  return bytes;
}

}  // namespace cellshare::agent
