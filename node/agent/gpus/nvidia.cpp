#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "node/agent/gpus/driver.hpp"
#include "node/agent/gpus/kernel_files.hpp"
#include "node/agent/gpus/nvidia_folders.hpp"
#include "node/agent/gpus/nvidia_links.hpp"
#include "node/agent/gpus/nvidia_mig.hpp"
#include "node/agent/gpus/nvidia_use.hpp"
#include "node/agent/gpus/xid_memo.hpp"

namespace cellshare::agent {
namespace {

// Links take hundreds of calls to read, but may come up late, as the fabric manager starts.
constexpr std::chrono::minutes kLinkRefresh{5};

class NvidiaDriver : public Driver {
 public:
  NvidiaDriver(HostPaths paths, std::vector<std::uint64_t> fatal_xids)
      : paths_(std::move(paths)), xids_(paths_, std::move(fatal_xids)) {}

  Hardware discover() override {
    const unsigned count = count_gpus();
    TextBuffer version{};
    library_->driver_version(version.data(), nvml::kTextSize);
    Hardware hardware{.driver = fmt::format("NVIDIA {}", version.data()),
                      .libraries = library_->folder()};
    hardware.dev = driver_dev(paths_, hardware.libraries);

    std::vector<nvml::Device> answering(count);
    for (unsigned index = 0; index < count; ++index) {
      FoundGpu& gpu = hardware.gpus.emplace_back();
      try {
        answering[index] = read_gpu(index, hardware.dev, gpu);
      } catch (const InputError& error) {
        gpu = {.device = {.uuid = gpu.device.uuid}, .fault = error.what()};
      }
    }
    collect_xids();
    for (FoundGpu& gpu : hardware.gpus) {
      if (const auto xid = xids_.of(gpu.device.uuid))
        gpu.fault = fmt::format("critical error Xid {}", *xid);
    }

    const auto now = std::chrono::steady_clock::now();
    if (answering != linked_ || now - links_read_ > kLinkRefresh) {
      links_ = nvidia_links(*library_, answering);
      linked_ = answering;
      links_read_ = now;
    }
    hardware.links = links_;
    return hardware;
  }

  GpuUse measure(const FoundGpu& gpu) override {
    const auto watched = watched_.find(gpu.device.uuid);
    if (watched == watched_.end()) return {};
    auto& [device, measured] = watched->second;
    return nvidia_use(*library_, device, std::exchange(measured, std::chrono::system_clock::now()));
  }

  void release() override {
    if (library_) collect_xids();
    xids_.mark_released();
    close();
  }

 private:
  using TextBuffer = std::array<char, nvml::kTextSize + 1>;

  struct Watched {
    nvml::Device device = nullptr;
    std::chrono::system_clock::time_point measured = std::chrono::system_clock::now();
  };

  void close() {
    watched_.clear();
    linked_.clear();
    library_.reset();
  }

  unsigned count_gpus() {
    if (!library_) library_ = nvml::Library::open(nvml_folders(paths_));
    unsigned count = 0;
    const nvml::Status status = library_->count(&count);
    if (status == nvml::kSuccess && count > 0) return std::min<unsigned>(count, kMostGpusPerNode);

    // NVML finds GPUs only as it starts, and a driver upgrade replaces the file: begin anew.
    const std::string reason = status == nvml::kSuccess ? "no GPU" : library_->explain(status);
    xids_.clear();  // loading the driver again resets its GPUs
    close();
    reject("NVML reports: {}", reason);
  }

  void require(nvml::Status status, std::string_view what) const {
    if (status != nvml::kSuccess) reject("cannot read {}: {}", what, library_->explain(status));
  }

  nvml::Device read_gpu(unsigned index, const std::filesystem::path& dev, FoundGpu& gpu) {
    nvml::Device device = nullptr;
    TextBuffer text{};
    require(library_->device(index, &device), "the GPU");
    require(library_->uuid(device, text.data(), nvml::kTextSize), "its UUID");
    gpu.device.uuid = text.data();
    require(library_->name(device, text.data(), nvml::kTextSize), "its model");
    gpu.device.model = text.data();

    if (const std::uint64_t bytes = usable_bytes(device); bytes <= kMostGpuBytes)
      gpu.device.memory_bytes = static_cast<std::int64_t>(bytes);

    if (nvml::PciInfo pci{}; library_->pci(device, &pci) == nvml::kSuccess) {
      gpu.device.numa_node = numa_node_of(paths_.sys / "bus/pci/devices" /
                                          pci_address(pci.domain, pci.bus, pci.device, 0));
    }
    unsigned minor = 0;
    require(library_->minor_number(device, &minor), "its device number");
    gpu.device_files = {fmt::format("nvidia{}", minor), "nvidiactl"};
    for (const char* file : {"nvidia-uvm", "nvidia-uvm-tools", "nvidia-modeset"}) {
      std::error_code ignored;
      if (std::filesystem::exists(dev / file, ignored)) gpu.device_files.emplace_back(file);
    }
    read_mig(*library_, device, minor, paths_.proc, dev, gpu);

    if (std::exchange(watched_[gpu.device.uuid].device, device) != device) {
      xids_.review(gpu.device.uuid, needs_reset(device));
      if (library_->events != nullptr)
        library_->watch(device, nvml::kCriticalXidEvent, library_->events);
    }
    return device;
  }

  std::uint64_t usable_bytes(nvml::Device device) const {
    if (nvml::MemoryV2 memory{.version = nvml::kMemoryV2};
        library_->memory_v2(device, &memory) == nvml::kSuccess)
      return memory.total - memory.reserved;
    nvml::Memory memory{};
    const nvml::Status status = library_->memory(device, &memory);
    // Such a GPU, as in a GB10, uses the host's memory.
    if (status == nvml::kNotSupported) return host_memory_bytes(paths_.proc);
    require(status, "its memory");
    return memory.total;
  }

  // Only recent drivers can say.
  std::optional<bool> needs_reset(nvml::Device device) const {
    nvml::FieldValue action{.field = nvml::kRecoveryActionField};
    if (library_->fields(device, 1, &action) != nvml::kSuccess || action.status != nvml::kSuccess)
      return std::nullopt;
    return static_cast<unsigned>(action.value) != 0;
  }

  void collect_xids() {
    constexpr int kMostAtOnce = 1000;  // a failing GPU may never stop
    if (library_->events == nullptr) return;
    for (int taken = 0; taken < kMostAtOnce; ++taken) {
      nvml::Event event{};
      if (library_->next_event(library_->events, &event, 0) != nvml::kSuccess) return;
      for (const auto& [uuid, watched] : watched_) {
        if (event.type == nvml::kCriticalXidEvent && watched.device == event.device)
          xids_.note(uuid, event.data);
      }
    }
  }

  HostPaths paths_;
  std::unique_ptr<nvml::Library> library_;
  std::map<std::string, Watched> watched_;  // by UUID
  XidMemo xids_;
  LinkMatrix links_;
  std::vector<nvml::Device> linked_;
  std::chrono::steady_clock::time_point links_read_;
};

}  // namespace

std::unique_ptr<Driver> nvidia_driver(HostPaths paths, std::vector<std::uint64_t> fatal_xids) {
  return std::make_unique<NvidiaDriver>(std::move(paths), std::move(fatal_xids));
}

}  // namespace cellshare::agent
