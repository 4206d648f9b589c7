#pragma once

#include <array>
#include <cstdint>

// The part of NVML's binary interface that we use, so that building needs no CUDA toolkit.
namespace cellshare::nvml {

using Status = int;
inline constexpr Status kSuccess = 0;
inline constexpr Status kInvalidArgument = 2;
inline constexpr Status kNotSupported = 3;
inline constexpr Status kNotFound = 6;
inline constexpr Status kInsufficientSize = 7;
inline constexpr Status kDriverNotLoaded = 9;
inline constexpr Status kTimeout = 10;
inline constexpr Status kFunctionNotFound = 13;
inline constexpr Status kGpuIsLost = 15;

inline constexpr unsigned kTextSize = 96;  // holds a name, a UUID or a version
inline constexpr unsigned kMostLinks = 36;
inline constexpr int kLinkToSwitch = 2;
inline constexpr std::uint64_t kCriticalXidEvent = 8;
inline constexpr std::uint64_t kUnknownBytes = ~std::uint64_t{0};

using Device = struct OpaqueDevice*;
using EventSet = struct OpaqueEventSet*;

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> bus_id;
};

// Here `used` includes what the driver reserves.
struct Memory {
  std::uint64_t total, free, used;
};

struct MemoryV2 {
  unsigned version;
  std::uint64_t total, reserved, free, used;
};
inline constexpr unsigned kMemoryV2 = sizeof(MemoryV2) | (2U << 24U);

struct Utilization {
  unsigned gpu, memory;
};

struct ProcessInfo {
  unsigned pid;
  std::uint64_t used_bytes;
  unsigned gpu_instance, compute_instance;
};

struct ProcessSample {
  unsigned pid;
  std::uint64_t microseconds;
  unsigned sm, memory, encoder, decoder;
};

inline constexpr unsigned kRecoveryActionField = 230;  // 0 if the GPU needs nothing
struct FieldValue {
  unsigned field, scope;
  std::int64_t timestamp, latency;
  int type;
  Status status;
  std::uint64_t value;  // a union
};

struct Event {
  Device device;
  std::uint64_t type, data;
  unsigned gpu_instance, compute_instance;
};

}  // namespace cellshare::nvml
