#include "node/agent/gpus/nvidia_mig.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>

#include "base/text.hpp"
#include "node/agent/gpus/kernel_files.hpp"

namespace cellshare::agent {
namespace {

// The number beside a name, in a table of two columns.
std::optional<std::int64_t> number_of(std::string_view table, std::string_view name) {
  for (const std::string_view line : lines(table)) {
    const auto words = tokens(line, " ");
    if (words.size() == 2 && (words[0] == name || words[1] == name))
      return parse_integer(words[words[0] == name ? 1 : 0]);
  }
  return std::nullopt;
}

// The driver makes these files only when a tool first asks for them.
bool ensure_capability(const std::filesystem::path& file, std::int64_t minor,
                       const std::filesystem::path& proc) {
  std::error_code ignored;
  if (std::filesystem::exists(file, ignored)) return true;
  const auto major = number_of(kernel_text(proc / "devices"), "nvidia-caps");
  std::filesystem::create_directories(file.parent_path(), ignored);
  constexpr mode_t kReadable = 0444;
  return major && mknod(file.c_str(), S_IFCHR, makedev(*major, minor)) == 0 &&
         chmod(file.c_str(), kReadable) == 0;
}

}  // namespace

void read_mig(const nvml::Library& library, nvml::Device card, unsigned minor,
              const std::filesystem::path& proc, const std::filesystem::path& dev, FoundGpu& gpu) {
  unsigned current = 0;
  unsigned pending = 0;
  gpu.device.mig = library.mig_mode(card, &current, &pending) == nvml::kSuccess && current != 0;
  unsigned capacity = 0;
  if (!gpu.device.mig || library.mig_capacity(card, &capacity) != nvml::kSuccess) return;
  const std::string minors = kernel_text(proc / "driver/nvidia-caps/mig-minors");

  for (unsigned slot = 0; slot < capacity; ++slot) {
    nvml::Device device = nullptr;
    std::array<char, nvml::kTextSize + 1> text{};
    if (library.mig_device(card, slot, &device) != nvml::kSuccess ||
        library.uuid(device, text.data(), nvml::kTextSize) != nvml::kSuccess)
      continue;
    MigInstance& instance = gpu.device.mig_instances.emplace_back(MigInstance{text.data()});
    InstanceAccess& access = gpu.instances.emplace_back();
    unsigned compute = 0;
    nvml::Memory memory{};
    if (library.gpu_instance(device, &access.gpu_instance) != nvml::kSuccess ||
        library.compute_instance(device, &compute) != nvml::kSuccess ||
        library.memory(device, &memory) != nvml::kSuccess || memory.total > kMostGpuBytes ||
        library.name(device, text.data(), nvml::kTextSize) != nvml::kSuccess)
      continue;
    const std::string owner = fmt::format("gpu{}/gi{}", minor, access.gpu_instance);
    for (const std::string& name : {owner, fmt::format("{}/ci{}", owner, compute)}) {
      const auto number = number_of(minors, name + "/access");
      const std::string file = fmt::format("nvidia-caps/nvidia-cap{}", number.value_or(0));
      if (number && ensure_capability(dev / file, *number, proc))
        access.capabilities.emplace_back(file);
    }
    // As in "NVIDIA A100-SXM4-40GB MIG 1g.5gb".
    const std::string_view name = text.data();
    const auto mark = name.rfind(" MIG ");
    if (access.capabilities.size() < 2 || mark == name.npos) continue;
    instance.profile = name.substr(name.rfind(' ') + 1);
    instance.memory_bytes = static_cast<std::int64_t>(memory.total);
  }
  // The compute instances of one GPU instance each report all of its memory.
  for (std::size_t each = 0; each < gpu.instances.size(); ++each) {
    gpu.device.mig_instances[each].memory_bytes /= std::ranges::count(
        gpu.instances, gpu.instances[each].gpu_instance, &InstanceAccess::gpu_instance);
  }
}

}  // namespace cellshare::agent
