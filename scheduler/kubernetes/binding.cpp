#include "scheduler/kubernetes/binding.hpp"

#include <algorithm>

#include "annotations/keys.hpp"
#include "base/json_writer.hpp"
#include "base/quantity.hpp"
#include "platform/kube/api.hpp"
#include "scheduler/kubernetes/dialects/aliyun.hpp"

namespace cellshare {

http::Call binding_call(const effect::Bind& binding) {
  OrderedJson metadata{{"name", binding.pod.name}, {"uid", binding.pod.uid}};
  const auto annotate = [&](std::string_view key, const std::string& value) {
    metadata["annotations"][std::string(key)] = value;
  };
  // Apart from the record, since the downward API can only copy a whole value.
  const auto publish = [&](std::string_view container, int limit,
                           const std::vector<GpuGrant>& gpus) {
    const auto key = [&](std::string_view stem) { return keys::of_container(stem, container); };
    annotate(key(keys::kUuid), device_list(gpus));
    annotate(key(keys::kBookedShare),
             format_milli(std::ranges::min(gpus, {}, &GpuGrant::share).share));
    annotate(key(keys::kBookedLimit), format_milli(limit));
    annotate(key(keys::kBookedMemory),
             std::to_string(std::ranges::min(gpus, {}, &GpuGrant::memory_bytes).memory_bytes));
  };
  const Allocation& allocation = binding.allocation;
  if (is_fenced(binding)) metadata["resourceVersion"] = binding.version;
  if (!binding.group_state.empty()) annotate(keys::kGroupState, binding.group_state);
  // A Binding cannot remove annotations.
  if (binding.has_reserved) annotate(keys::kReserved, "");
  if (!allocation.gpus.empty()) {
    annotate(keys::kCellId, binding.cell_ids);
    annotate(keys::kAllocation, write_allocation(allocation));
    // Rounded up, so that a program that takes its part of this stays within its booking.
    if (binding.gpu_bytes > 0)
      annotate(aliyun::kGpuMemory, std::to_string((binding.gpu_bytes - 1) / (1024 * kMiB) + 1));
    publish("", allocation.limit, allocation.gpus);
    for (const auto& [name, limit, gpus] : allocation.containers) publish(name, limit, gpus);
  } else if (binding.has_copied_results) {  // the container would be given these GPUs
    for (const auto key : {keys::kUuid, keys::kCellId, keys::kAllocation}) annotate(key, "");
  }
  return {.method = "POST",
          .target = kube::pod_path(binding.pod.ns, binding.pod.name) + "/binding",
          .content_type = "application/json",
          .body = dump_json({{"apiVersion", "v1"},
                             {"kind", "Binding"},
                             {"metadata", metadata},
                             {"target", {{"kind", "Node"}, {"name", allocation.node}}}})};
}

}  // namespace cellshare
