#include "node/agent/slot_users.hpp"

#include <algorithm>

#include "annotations/keys.hpp"
#include "base/error.hpp"

namespace cellshare::agent {
namespace {

// All get the same, so it does no harm to count too many.
std::vector<ContainerGrants> sharing_users(const NodePod& pod, std::optional<std::size_t> served) {
  const std::size_t most = 1 + std::ranges::count(pod.specs, true, &ContainerSpec::ordinary_init);
  return {served.value_or(most), {.limit = pod.allocation->limit, .gpus = pod.allocation->gpus}};
}

ContainerGrants grants_of(const Allocation& allocation, const std::string& container) {
  const auto own = std::ranges::find(allocation.containers, container, &ContainerGrants::name);
  return own == allocation.containers.end() ? ContainerGrants{.name = container} : *own;
}

std::vector<ContainerGrants> separate_users(const NodePod& pod, const std::string& holder) {
  std::vector<ContainerGrants> users;
  for (const ContainerSpec& spec : pod.specs) {
    if (spec.slots == 0) continue;
    // Kubelet would pass several on in any order.
    if (spec.slots > 1) {
      reject("container {} of pod {}/{} asks for {} of {}; ask for 1", spec.name, pod.space,
             pod.name, spec.slots, keys::kSlot);
    }
    users.push_back(grants_of(*pod.allocation, spec.name));
    if (spec.name == holder) return users;
    if (!spec.ordinary_init) users.clear();
  }
  reject("pod {}/{} has no container {} that asks for {}", pod.space, pod.name, holder,
         keys::kSlot);
}

}  // namespace

std::vector<ContainerGrants> slot_users(const NodePod& pod, const std::string& holder,
                                        std::optional<std::size_t> served) {
  if (!pod.allocation || pod.allocation->gpus.empty()) {
    reject(
        "pod {}/{} asks for {} but has no valid GPU allocation of its own; "
        "give it the label {}, and leave its node to {}",
        pod.space, pod.name, keys::kSlot, keys::kRequest, keys::kSchedulerName);
  }
  if (pod.allocation->containers.empty()) return sharing_users(pod, served);
  std::vector<ContainerGrants> users = separate_users(pod, holder);
  // Otherwise a container could get the GPUs of another.
  if (served && *served != users.size()) {
    reject(
        "the containers of pod {}/{} cannot be told apart: {} share a slot that was prepared for "
        "{}, as after an earlier version of the agent; create the pod again",
        pod.space, pod.name, users.size(), *served);
  }
  return users;
}

}  // namespace cellshare::agent
