#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "node/agent/gpus/driver.hpp"
#include "node/agent/gpus/kernel_files.hpp"

namespace cellshare::agent {
namespace {

constexpr std::uint64_t kAmdVendor = 0x1002;
constexpr std::uint64_t kXgmiLink = 11;

// A KFD file of "name number" lines. What is absent reads as 0.
class KfdProperties {
 public:
  explicit KfdProperties(const std::filesystem::path& folder) {
    const std::string text = kernel_text(folder / "properties");
    for (const std::string_view line : lines(text)) {
      const auto words = tokens(line);
      if (words.size() != 2) continue;
      std::from_chars(words[1].data(), words[1].data() + words[1].size(),
                      values_[std::string(words[0])]);
    }
  }

  std::uint64_t operator[](const std::string& name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? 0 : found->second;
  }

 private:
  std::map<std::string, std::uint64_t> values_;
};

struct AmdGpu {
  FoundGpu found;
  std::uint64_t node = 0;  // in KFD's topology
  std::string kfd_id;
  std::string address;
  std::filesystem::path folder;  // the device's, in sysfs
  std::set<std::uint64_t> xgmi_peers;
  bool partition = false;
  bool has_card = false;
};

// Only server boards carry their name, and their virtual functions do not.
std::string amd_model(const std::filesystem::path& folder, const KfdProperties& properties) {
  static const std::map<std::uint64_t, std::string_view> virtual_functions{
      {0x7410, "MI210"},  {0x74b5, "MI300X"}, {0x74b6, "MI308X"}, {0x74b9, "MI325X"},
      {0x74bd, "MI300X"}, {0x75b0, "MI350X"}, {0x75b3, "MI355X"}};
  if (std::string name = kernel_text(folder / "product_name"); !name.empty()) return name;
  const std::uint64_t id = properties["device_id"];
  const auto known = virtual_functions.find(id);
  return known == virtual_functions.end() ? fmt::format("AMD GPU {:04x}", id)
                                          : fmt::format("AMD Instinct {} VF", known->second);
}

std::set<std::uint64_t> read_xgmi_peers(const std::filesystem::path& node) {
  std::set<std::uint64_t> peers;
  for (const char* kind : {"io_links", "p2p_links"}) {
    for (const int number : numbered_entries(node / kind)) {
      const KfdProperties link(node / kind / std::to_string(number));
      if (link["type"] == kXgmiLink) peers.insert(link["node_to"]);
    }
  }
  return peers;
}

int amd_link_score(const AmdGpu& a, const AmdGpu& b) {
  if (a.xgmi_peers.contains(b.node) || b.xgmi_peers.contains(a.node)) return link_score::kDirect;
  return a.found.device.numa_node == b.found.device.numa_node ? link_score::kSameCpu
                                                              : link_score::kCrossCpu;
}

class AmdDriver : public Driver {
 public:
  explicit AmdDriver(HostPaths paths)
      : paths_(std::move(paths)), kfd_(paths_.sys / "class/kfd/kfd") {}

  Hardware discover() override {
    // KFD counts the changes to its topology.
    std::pair state(kernel_text(kfd_ / "topology/generation_id"),
                    numbered_entries(kfd_ / "topology/nodes"));
    if (gpus_.empty() || state != topology_state_) {
      read_topology(state.second);
      // A GPU that is still starting has no card yet, and is read again.
      const bool complete = std::ranges::all_of(gpus_, &AmdGpu::has_card);
      topology_state_ = complete ? std::move(state) : decltype(state)();
    }
    if (gpus_.empty()) reject("{} lists no GPU", (kfd_ / "topology/nodes").string());

    Hardware hardware{
        .driver = "amdgpu", .links = LinkMatrix(static_cast<int>(gpus_.size())), .dev = paths_.dev};
    for (int a = 0; a < hardware.links.size(); ++a) {
      FoundGpu& gpu = hardware.gpus.emplace_back(gpus_[a].found);
      std::error_code ignored;
      if (!std::filesystem::exists(gpus_[a].folder, ignored)) {
        gpu.fault = fmt::format("{} is gone", gpus_[a].folder.string());
      }
      for (int b = 0; b < a; ++b) hardware.links.set(a, b, amd_link_score(gpus_[a], gpus_[b]));
    }
    return hardware;
  }

  GpuUse measure(const FoundGpu& wanted) override {
    const auto gpu = std::ranges::find_if(
        gpus_, [&](const AmdGpu& each) { return each.found.device_files == wanted.device_files; });
    if (gpu == gpus_.end()) return {};
    GpuUse use;
    // A partition's folder has the whole board's figures, or none.
    if (!gpu->partition) {
      use.memory_bytes = kernel_number(gpu->folder / "mem_info_vram_used");
      const auto percent = kernel_number(gpu->folder / "gpu_busy_percent");
      if (percent && *percent >= 0 && *percent <= 100) {
        use.utilization = static_cast<double>(*percent) / 100;
      }
    }
    std::error_code ignored;
    use.memory_by_process = std::filesystem::is_directory(kfd_ / "proc", ignored);
    for (const int pid : numbered_entries(kfd_ / "proc")) {
      const auto bytes = kernel_number(kfd_ / fmt::format("proc/{}/vram_{}", pid, gpu->kfd_id));
      if (bytes > 0) use.processes.push_back({.pid = pid, .memory_bytes = bytes});
    }
    return use;
  }

 private:
  void read_topology(const std::vector<int>& nodes) {
    gpus_.clear();
    std::map<std::string, int> uses_of_uuid;
    for (const int node : nodes) {
      if (gpus_.size() == kMostGpusPerNode) break;
      if (auto gpu = read_node(node)) {
        ++uses_of_uuid[gpu->found.device.uuid];
        gpus_.push_back(std::move(*gpu));
      }
    }
    // As AMD's tools and exporters number them.
    std::ranges::stable_sort(gpus_, {}, &AmdGpu::address);
    // The partitions of one board may repeat its id, which then identifies none of them.
    for (AmdGpu& gpu : gpus_) {
      std::string& uuid = gpu.found.device.uuid;
      if (uuid.empty() || uses_of_uuid[uuid] == 1) continue;
      gpu.partition = true;
      uuid.clear();
    }
  }

  std::optional<AmdGpu> read_node(int number) const {
    const auto node = kfd_ / "topology/nodes" / std::to_string(number);
    const KfdProperties properties(node);
    if (properties["simd_count"] == 0 || properties["vendor_id"] != kAmdVendor) return std::nullopt;

    const std::string render = fmt::format("renderD{}", properties["drm_render_minor"]);
    const std::uint64_t location = properties["location_id"];
    AmdGpu gpu{
        .node = static_cast<std::uint64_t>(number),
        .kfd_id = kernel_text(node / "gpu_id"),
        .address =
            pci_address(properties["domain"], location >> 8, (location >> 3) & 31, location & 7),
        .folder = paths_.sys / "class/drm" / render / "device",
        .xgmi_peers = read_xgmi_peers(node),
    };
    GpuDevice& device = gpu.found.device;
    if (const auto id = properties["unique_id"]) device.uuid = fmt::format("GPU-{:016x}", id);
    // Partitions after the first are platform devices, without the board's attributes.
    const auto board = paths_.sys / "bus/pci/devices" /
                       pci_address(properties["domain"], location >> 8, (location >> 3) & 31, 0);
    device.model = amd_model(board, properties);
    device.numa_node = numa_node_of(board);
    const std::string mode = kernel_text(board / "current_compute_partition");
    gpu.partition = !mode.empty() && mode != "SPX";
    const std::uint64_t bytes = KfdProperties(node / "mem_banks/0")["size_in_bytes"];
    if (bytes <= kMostGpuBytes) device.memory_bytes = static_cast<std::int64_t>(bytes);

    gpu.found.pci_address = gpu.address;
    gpu.found.device_files = {"dri/" + render, "kfd"};
    for (const int card : numbered_entries(gpu.folder / "drm", "card")) {
      gpu.found.device_files.emplace_back(fmt::format("dri/card{}", card));
      gpu.has_card = true;
    }
    return gpu;
  }

  HostPaths paths_;
  std::filesystem::path kfd_;
  std::pair<std::string, std::vector<int>> topology_state_;
  std::vector<AmdGpu> gpus_;
};

}  // namespace

std::unique_ptr<Driver> amd_driver(HostPaths paths) {
  return std::make_unique<AmdDriver>(std::move(paths));
}

}  // namespace cellshare::agent
