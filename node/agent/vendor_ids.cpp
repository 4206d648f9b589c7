#include "node/agent/vendor_ids.hpp"

#include <fmt/format.h>

#include "annotations/gpu_resources.hpp"

namespace cellshare::agent {

bool VendorDevice::is_named(std::string_view other_id) const {
  const std::string_view name =
      other_id.substr(0, std::min(other_id.find("::"), other_id.find("/vgpu")));
  return name == id || std::ranges::count(aliases, name) > 0;
}

std::vector<VendorDevice> vendor_devices(const Hardware& hardware, const NodeState& node) {
  const bool on_gke = node.labels.contains("cloud.google.com/gke-accelerator");
  const bool as_gpus = offers_instances_as_gpus([&](std::string_view key) {
    const auto label = node.labels.find(key);
    return label == node.labels.end() ? "" : std::string_view(label->second);
  });
  std::vector<VendorDevice> devices;
  const auto add_nvidias = [&](std::string resource, const GpuDevice& device,
                               const std::string& file, std::string number) {
    devices.push_back({std::move(resource),
                       on_gke ? file : device.uuid,
                       device,
                       {device.uuid, file, std::move(number)}});
  };
  for (const FoundGpu& gpu : hardware.gpus) {
    const GpuDevice& card = gpu.device;
    if (gpu.device_files.empty()) continue;
    const std::string file = gpu.device_files.front();
    if (!gpu.pci_address.empty()) {
      devices.push_back({std::string(kAmdGpu), gpu.pci_address, card});
    } else if (!card.mig) {
      add_nvidias(std::string(kNvidiaGpu), card, file, std::to_string(card.index));
    }
    for (std::size_t number = 0; number < gpu.instances.size(); ++number) {
      const MigInstance& instance = card.mig_instances[number];
      if (instance.profile.empty()) continue;
      add_nvidias(mig_resource(instance.profile, as_gpus), card.part(instance),
                  fmt::format("{}/gi{}", file, gpu.instances[number].gpu_instance),
                  fmt::format("{}:{}", card.index, number));
    }
  }
  return devices;
}

}  // namespace cellshare::agent
