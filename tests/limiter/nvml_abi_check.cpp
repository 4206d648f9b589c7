// Compiles only if the agent's and the limiter's declarations agree with NVIDIA's nvml.h.
// test_nvml_abi.py compiles it, and lists the agent's table of functions in nvml_calls.inc.
#define NVML_NO_UNVERSIONED_FUNC_DEFS  // declares the older versions too
#include <nvml.h>

#include <cstddef>
#include <type_traits>

#include "node/agent/gpus/nvml.hpp"

namespace limiter {
#include "node/limiter/nvml_abi.h"
}

namespace agent = cellshare::nvml;

// NVIDIA's type for each of our own.
template <typename Ours>
struct Theirs {
  using Type = Ours;
};
#define STANDS_FOR(ours, theirs) \
  template <>                    \
  struct Theirs<ours> {          \
    using Type = theirs;         \
  }

// Whether a value of ours can be passed or stored as one of theirs.
template <typename Ours, typename Real>
constexpr bool is_alike() {
  if constexpr (std::is_same_v<typename Theirs<Ours>::Type, Real>) {
    return true;
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Real>) {
    return is_alike<std::remove_pointer_t<Ours>, std::remove_pointer_t<Real>>();
  } else if constexpr (std::is_enum_v<Real>) {
    return std::is_same_v<Ours, int> && sizeof(Real) == sizeof(int);
  } else if constexpr (std::is_integral_v<Ours> && std::is_integral_v<Real>) {
    return sizeof(Ours) == sizeof(Real) && std::is_signed_v<Ours> == std::is_signed_v<Real>;
  } else if constexpr (std::is_array_v<Real>) {
    return std::is_same_v<Ours, std::array<std::remove_extent_t<Real>, std::extent_v<Real>>>;
  } else {
    return false;
  }
}

STANDS_FOR(agent::Device, nvmlDevice_t);
STANDS_FOR(agent::EventSet, nvmlEventSet_t);
STANDS_FOR(void*, nvmlDevice_t);  // in the limiter

#define SAME_STRUCT(ours, theirs) \
  STANDS_FOR(ours, theirs);       \
  static_assert(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs))
#define SAME_FIELD(ours, field, their_field)                                          \
  static_assert(offsetof(ours, field) == offsetof(Theirs<ours>::Type, their_field) && \
                is_alike<decltype(ours::field), decltype(Theirs<ours>::Type::their_field)>())

SAME_STRUCT(agent::PciInfo, nvmlPciInfo_t);
SAME_FIELD(agent::PciInfo, legacy_bus_id, busIdLegacy);
SAME_FIELD(agent::PciInfo, domain, domain);
SAME_FIELD(agent::PciInfo, bus, bus);
SAME_FIELD(agent::PciInfo, device, device);
SAME_FIELD(agent::PciInfo, device_id, pciDeviceId);
SAME_FIELD(agent::PciInfo, subsystem_id, pciSubSystemId);
SAME_FIELD(agent::PciInfo, bus_id, busId);

#define SAME_MEMORY(ours, theirs) \
  SAME_STRUCT(ours, theirs);      \
  SAME_FIELD(ours, total, total); \
  SAME_FIELD(ours, free, free);   \
  SAME_FIELD(ours, used, used)
#define SAME_MEMORY_V2(ours)          \
  SAME_MEMORY(ours, nvmlMemory_v2_t); \
  SAME_FIELD(ours, version, version); \
  SAME_FIELD(ours, reserved, reserved)
SAME_MEMORY(agent::Memory, nvmlMemory_t);
SAME_MEMORY(limiter::NvmlMemory, nvmlMemory_t);
SAME_MEMORY_V2(agent::MemoryV2);
SAME_MEMORY_V2(limiter::NvmlMemoryV2);

SAME_STRUCT(agent::Utilization, nvmlUtilization_t);
SAME_FIELD(agent::Utilization, gpu, gpu);
SAME_FIELD(agent::Utilization, memory, memory);

SAME_STRUCT(agent::ProcessInfo, nvmlProcessInfo_t);
SAME_FIELD(agent::ProcessInfo, pid, pid);
SAME_FIELD(agent::ProcessInfo, used_bytes, usedGpuMemory);
SAME_FIELD(agent::ProcessInfo, gpu_instance, gpuInstanceId);
SAME_FIELD(agent::ProcessInfo, compute_instance, computeInstanceId);

SAME_STRUCT(agent::ProcessSample, nvmlProcessUtilizationSample_t);
SAME_FIELD(agent::ProcessSample, pid, pid);
SAME_FIELD(agent::ProcessSample, microseconds, timeStamp);
SAME_FIELD(agent::ProcessSample, sm, smUtil);
SAME_FIELD(agent::ProcessSample, memory, memUtil);
SAME_FIELD(agent::ProcessSample, encoder, encUtil);
SAME_FIELD(agent::ProcessSample, decoder, decUtil);

SAME_STRUCT(agent::FieldValue, nvmlFieldValue_t);
SAME_FIELD(agent::FieldValue, field, fieldId);
SAME_FIELD(agent::FieldValue, scope, scopeId);
SAME_FIELD(agent::FieldValue, timestamp, timestamp);
SAME_FIELD(agent::FieldValue, latency, latencyUsec);
SAME_FIELD(agent::FieldValue, type, valueType);
SAME_FIELD(agent::FieldValue, status, nvmlReturn);
SAME_FIELD(agent::FieldValue, value, value.ullVal);

SAME_STRUCT(agent::Event, nvmlEventData_t);
SAME_FIELD(agent::Event, device, device);
SAME_FIELD(agent::Event, type, eventType);
SAME_FIELD(agent::Event, data, eventData);
SAME_FIELD(agent::Event, gpu_instance, gpuInstanceId);
SAME_FIELD(agent::Event, compute_instance, computeInstanceId);

#define SAME_VALUE(ours, theirs) static_assert((ours) == static_cast<decltype(ours)>(theirs))
SAME_VALUE(agent::kSuccess, NVML_SUCCESS);
SAME_VALUE(agent::kInvalidArgument, NVML_ERROR_INVALID_ARGUMENT);
SAME_VALUE(agent::kNotSupported, NVML_ERROR_NOT_SUPPORTED);
SAME_VALUE(agent::kNotFound, NVML_ERROR_NOT_FOUND);
SAME_VALUE(agent::kInsufficientSize, NVML_ERROR_INSUFFICIENT_SIZE);
SAME_VALUE(agent::kDriverNotLoaded, NVML_ERROR_DRIVER_NOT_LOADED);
SAME_VALUE(agent::kTimeout, NVML_ERROR_TIMEOUT);
SAME_VALUE(agent::kFunctionNotFound, NVML_ERROR_FUNCTION_NOT_FOUND);
SAME_VALUE(agent::kGpuIsLost, NVML_ERROR_GPU_IS_LOST);
SAME_VALUE(agent::kLinkToSwitch, NVML_NVLINK_DEVICE_TYPE_SWITCH);
SAME_VALUE(agent::kCriticalXidEvent, nvmlEventTypeXidCriticalError);
SAME_VALUE(agent::kUnknownBytes, NVML_VALUE_NOT_AVAILABLE);
SAME_VALUE(agent::kMemoryV2, nvmlMemory_v2);
SAME_VALUE(agent::kRecoveryActionField, NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
static_assert(NVML_GPU_RECOVERY_ACTION_NONE == 0);
SAME_VALUE(limiter::kNvmlSuccess, NVML_SUCCESS);
SAME_VALUE(limiter::kNvmlFunctionNotFound, NVML_ERROR_FUNCTION_NOT_FOUND);

// These need only be large enough.
static_assert(agent::kTextSize >= NVML_DEVICE_NAME_V2_BUFFER_SIZE);
static_assert(agent::kTextSize >= NVML_DEVICE_UUID_V2_BUFFER_SIZE);
static_assert(agent::kTextSize >= NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE);
static_assert(agent::kMostLinks >= NVML_NVLINK_MAX_LINKS);
static_assert(limiter::kNvmlUuidSize >= NVML_DEVICE_UUID_V2_BUFFER_SIZE);

// nvidia_links.cpp counts on these.
static_assert(NVML_TOPOLOGY_INTERNAL == 0 && NVML_TOPOLOGY_SINGLE == 10 &&
              NVML_TOPOLOGY_MULTIPLE == 20 && NVML_TOPOLOGY_HOSTBRIDGE == 30 &&
              NVML_TOPOLOGY_NODE == 40 && NVML_TOPOLOGY_SYSTEM == 50);

template <typename Ours, typename Real>
constexpr bool kSameCall = false;
template <typename Result, typename... Ours, typename RealResult, typename... Real>
  requires(sizeof...(Ours) == sizeof...(Real))
constexpr bool kSameCall<Result(Ours...), RealResult(Real...)> =
    is_alike<Result, RealResult>() && (is_alike<Ours, Real>() && ...);
template <typename... Ours, typename Real>
constexpr bool kSameCall<agent::Library::Function<Ours...>, Real> =
    kSameCall<agent::Status(Ours...), Real>;

#define SAME_CALL(symbol, ...) static_assert(kSameCall<__VA_ARGS__, decltype(symbol)>)
#define IN_TABLE(member, symbol) SAME_CALL(symbol, decltype(agent::Library::member))
#include "nvml_calls.inc"

// The agent calls these outside its table.
SAME_CALL(nvmlInit_v2, agent::Status());
SAME_CALL(nvmlShutdown, agent::Status());
SAME_CALL(nvmlErrorString, const char*(agent::Status));

SAME_CALL(nvmlDeviceGetMemoryInfo, decltype(limiter::nvmlDeviceGetMemoryInfo));
SAME_CALL(nvmlDeviceGetMemoryInfo_v2, decltype(limiter::nvmlDeviceGetMemoryInfo_v2));
SAME_CALL(nvmlDeviceGetUUID, limiter::NvmlGetUuid);
