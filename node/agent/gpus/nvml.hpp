#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "node/agent/gpus/nvml_abi.hpp"

namespace cellshare::nvml {

// NVML, loaded and initialized for as long as this lives.
class Library {
  struct Unload {
    void operator()(void* handle) const;
  };
  std::unique_ptr<void, Unload> handle_;

  void* find(const char* symbol, const char* older_symbol = nullptr) const;

 public:
  // A function that an older driver lacks fails like any other.
  template <typename... Arguments>
  struct Function {
    void* address;
    Status operator()(Arguments... arguments) const {
      if (address == nullptr) return kFunctionNotFound;
      return reinterpret_cast<Status (*)(Arguments...)>(address)(arguments...);
    }
  };
  using ProcessList = Function<Device, unsigned*, ProcessInfo*>;

  // The first in these folders that starts. Throws InputError.
  static std::unique_ptr<Library> open(std::span<const std::filesystem::path> folders);

  explicit Library(const std::filesystem::path& file);
  ~Library();

  std::string explain(Status status) const;
  // Where it was loaded from.
  std::filesystem::path folder() const;

  Function<char*, unsigned> driver_version{find("nvmlSystemGetDriverVersion")};
  Function<unsigned*> count{find("nvmlDeviceGetCount_v2")};
  Function<unsigned, Device*> device{find("nvmlDeviceGetHandleByIndex_v2")};
  Function<Device, char*, unsigned> uuid{find("nvmlDeviceGetUUID")};
  Function<Device, char*, unsigned> name{find("nvmlDeviceGetName")};
  Function<Device, Memory*> memory{find("nvmlDeviceGetMemoryInfo")};
  Function<Device, MemoryV2*> memory_v2{find("nvmlDeviceGetMemoryInfo_v2")};
  Function<Device, unsigned*> minor_number{find("nvmlDeviceGetMinorNumber")};
  Function<Device, PciInfo*> pci{find("nvmlDeviceGetPciInfo_v3")};
  Function<Device, int, FieldValue*> fields{find("nvmlDeviceGetFieldValues")};

  Function<Device, Device, int*> common_ancestor{find("nvmlDeviceGetTopologyCommonAncestor")};
  Function<Device, unsigned, int*> link_state{find("nvmlDeviceGetNvLinkState")};
  Function<Device, unsigned, PciInfo*> link_peer{find("nvmlDeviceGetNvLinkRemotePciInfo_v2")};
  Function<Device, unsigned, int*> link_peer_type{find("nvmlDeviceGetNvLinkRemoteDeviceType")};

  Function<Device, unsigned*, unsigned*> mig_mode{find("nvmlDeviceGetMigMode")};
  Function<Device, unsigned*> mig_capacity{find("nvmlDeviceGetMaxMigDeviceCount")};
  Function<Device, unsigned, Device*> mig_device{find("nvmlDeviceGetMigDeviceHandleByIndex")};
  Function<Device, unsigned*> gpu_instance{find("nvmlDeviceGetGpuInstanceId")};
  Function<Device, unsigned*> compute_instance{find("nvmlDeviceGetComputeInstanceId")};

  Function<EventSet*> create_events{find("nvmlEventSetCreate")};
  Function<EventSet> free_events{find("nvmlEventSetFree")};
  Function<Device, std::uint64_t, EventSet> watch{find("nvmlDeviceRegisterEvents")};
  Function<EventSet, Event*, unsigned> next_event{find("nvmlEventSetWait_v2")};

  Function<Device, Utilization*> utilization{find("nvmlDeviceGetUtilizationRates")};
  Function<Device, ProcessSample*, unsigned*, std::uint64_t> process_samples{
      find("nvmlDeviceGetProcessUtilization")};
  ProcessList compute_processes{
      find("nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses_v2")};
  ProcessList graphics_processes{
      find("nvmlDeviceGetGraphicsRunningProcesses_v3", "nvmlDeviceGetGraphicsRunningProcesses_v2")};
  ProcessList mps_processes{find("nvmlDeviceGetMPSComputeRunningProcesses_v3")};

  EventSet events = nullptr;  // null where the driver has none
};

}  // namespace cellshare::nvml
